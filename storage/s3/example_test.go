package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/storage/s3"
)

// Commits are conditional puts, unless the Config names the lock that the table's other writers take.
func Example() {
	ctx := context.Background()
	client, err := s3.NewClient(ctx, s3.Config{DynamoDB: &s3.DynamoDB{Scheme: "s3a"}})
	if err != nil {
		log.Fatal(err)
	}
	store, err := client.Open("s3://lake/events")
	if err != nil {
		log.Fatal(err)
	}
	snapshot, err := delta.New(store).Snapshot(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(snapshot.Files), "files")
}
