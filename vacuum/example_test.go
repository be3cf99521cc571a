package vacuum_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/vacuum"
)

func Example() {
	ctx := context.Background()
	table, err := delta.Open("../testdata/tables/spark-deletion-vectors")
	if err != nil {
		log.Fatal(err)
	}
	state, err := table.State(ctx)
	if err != nil {
		log.Fatal(err)
	}
	_, err = vacuum.Run(ctx, state, vacuum.Options{DryRun: true, Retention: delta.Retention{Period: new(time.Hour)}})
	fmt.Println("an hour is too short:", errors.Is(err, delta.ErrShortRetention))

	result, err := vacuum.Run(ctx, state, vacuum.Options{DryRun: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the table's own retention is", result.Retention)
	// Output:
	// an hour is too short: true
	// the table's own retention is 168h0m0s
}
