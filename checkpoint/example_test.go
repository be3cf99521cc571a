package checkpoint_test

import (
	"context"
	"fmt"
	"log"

	"github.com/maintainer/maintainer/checkpoint"
	"github.com/maintainer/maintainer/delta"
)

func ExampleWrite() {
	ctx := context.Background()
	table, err := delta.Open("../testdata/tables/spark-deletion-vectors")
	if err != nil {
		log.Fatal(err)
	}
	state, err := table.State(ctx)
	if err != nil {
		log.Fatal(err)
	}
	const dryRun = true
	result, err := checkpoint.Write(ctx, state, dryRun)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("version %d has %d files\n", result.Version, result.Files)
	// Output: version 6 has 10 files
}
