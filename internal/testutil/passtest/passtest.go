// Package passtest makes runners for the tables that tests build.
package passtest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/formats/deltaformat"
	"github.com/maintainer/maintainer/internal/formats/iceformat"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/policies"
)

// Runner opens tables by their locations, as the commands do.
func Runner() *pass.Runner {
	return &pass.Runner{Runner: jobrunner.Runner{Open: formats.Open}}
}

// RunnerOf opens tables with a function of the test's.
func RunnerOf(open func(context.Context, policies.Table) (*delta.Table, error)) *pass.Runner {
	runner := Runner()
	runner.Open = func(ctx context.Context, registered policies.Table) (format.Table, error) {
		opened, err := open(ctx, registered)
		if err != nil {
			return nil, err
		}
		return deltaformat.New(opened), nil
	}
	return runner
}

// RunnerFor finds the same table at every location.
func RunnerFor(opened *delta.Table) *pass.Runner {
	return RunnerOf(func(context.Context, policies.Table) (*delta.Table, error) { return opened, nil })
}

// RunnerForIceberg finds the same Iceberg table at every location.
func RunnerForIceberg(opened *icetable.Table) *pass.Runner {
	runner := Runner()
	runner.Open = func(context.Context, policies.Table) (format.Table, error) { return iceformat.New(opened), nil }
	return runner
}

// With adds settings to a table, as "key: value" lines.
func With(t tabletest.T, registered policies.Table, lines ...string) policies.Table {
	t.Helper()
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		var err error
		registered.Settings, err = registered.Settings.With(key, value)
		tabletest.Must(t, err)
	}
	return registered
}

// ExpireIDsBelow returns the settings that expire the rows of a test table by their ids, taken as seconds since 1970.
func ExpireIDsBelow(id int64, now time.Time) []string {
	after := fmt.Sprintf("expire.after: %ds", now.Unix()-id)
	return []string{"expire.column: id", "expire.format: epoch_seconds", "expire.max_share: 100%", after}
}
