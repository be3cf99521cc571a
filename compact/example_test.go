package compact_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

func Example() {
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	if err := os.CopyFS(folder, os.DirFS("../testdata/tables/rs-checkpoint")); err != nil {
		log.Fatal(err)
	}
	if err := merge(context.Background(), folder); err != nil {
		log.Fatal(err)
	}
	// Output: merged 4 files into 1
}

func merge(ctx context.Context, location string) error {
	table, err := delta.Open(location)
	if err != nil {
		return err
	}
	snapshot, err := table.Snapshot(ctx)
	if err != nil {
		return err
	}
	settings, err := policies.Settings{}.With("compact.target_size", "128MiB")
	if err != nil {
		return err
	}
	policy, err := settings.Resolve(&snapshot.Metadata)
	if err != nil {
		return err
	}
	plan, err := planner.Compact(planner.Request{Snapshot: snapshot, Policy: policy, Now: time.Now()})
	if err != nil {
		return err
	}
	result, err := compact.Run(ctx, plan, compact.Options{})
	fmt.Printf("merged %d files into %d\n", result.FilesRemoved, result.FilesAdded)
	return err
}
