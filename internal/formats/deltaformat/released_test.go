package deltaformat_test

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/formats/deltaformat"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/notify"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/schedule/shard"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/promise"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/policies"
)

func TestStoredFields(t *testing.T) {
	promise.Keep(t, "stored", slices.Concat(
		promise.Fields("state.json", tablestate.State{}), promise.Fields("pause.json", tablestate.StoredPause{}), promise.Fields("adopted.json", deltaformat.SparkSorts{}),
		promise.Fields("history.json", tablestate.StoredHistory{}), promise.Fields("notices.json", notify.Record{})))
}

func TestWhatReleasesStoredIsReadWhole(t *testing.T) {
	for _, fixture := range tabletest.Released(t) {
		store := fixture.Load(t, tabletest.NewClock()).Store
		names := tabletest.Names(t, store, tablestate.Dir)
		if len(names) != 4 {
			t.Fatalf("%s has %v", fixture.Name, names)
		}
		for _, name := range names {
			var ours any = new(tablestate.State)
			if other, ok := map[string]any{tablestate.PauseFile: new(tablestate.StoredPause), deltaformat.SparkSortsFile: new(deltaformat.SparkSorts)}[name]; ok {
				ours = other
			}
			raw, err := store.Read(t.Context(), name, nil)
			tabletest.Must(t, err)
			tabletest.Must(t, json.Unmarshal(raw, ours))
			again, err := json.Marshal(ours)
			tabletest.Must(t, err)
			var stored, read any
			if json.Unmarshal(raw, &stored) != nil || json.Unmarshal(again, &read) != nil || !reflect.DeepEqual(stored, read) {
				t.Errorf("%s holds %s, and was read as %s", path.Join(fixture.Name, name), raw, again)
			}
		}
	}
}

// It would do all again if it did not know the tags, Spark's sort or the last runs.
func TestAPassGoesOnWhereAReleaseLeftOff(t *testing.T) {
	for _, fixture := range tabletest.Released(t) {
		clock := tabletest.NewClock()
		table := fixture.Load(t, clock)
		m, err := tablestate.Load(t.Context(), table.Store, tablestate.OwnerFile)
		tabletest.Must(t, err)
		clock.Advance(m.LastRun[jobs.Vacuum].Sub(clock.Now()) + time.Minute)
		registered := policies.Table{Location: fixture.Name}
		for key, value := range map[string]string{"shard_by": "partition", "zorder.by": "id,note", "purge.erase_within": "30d"} {
			registered.Settings, err = registered.Settings.With(key, value)
			tabletest.Must(t, err)
		}
		runner := passtest.RunnerFor(table)
		runner.Shard, err = shard.Parse(m.Shard)
		tabletest.Must(t, err)
		for n := 0; !runner.Shard.Owns(registered.ID()); n++ { // as it did at its old location
			registered.Location = fmt.Sprint("s3://lake/", n)
		}
		if pause := runner.Pass(t.Context(), registered, pass.Options{}).Pause; pause == nil || pause.Reason != "a backfill" {
			t.Errorf("%s: the pause is %v", fixture.Name, pause)
		}
		clock.Advance(time.Hour)
		report := runner.Pass(t.Context(), registered, pass.Options{})
		if report.Status != reports.Skipped || report.ErasureDeadline.IsZero() || !report.LastRun[jobs.Vacuum].Equal(m.LastRun[jobs.Vacuum]) {
			t.Errorf("%s: a pass gives %+v", fixture.Name, report)
		}
		if report := runner.Do(t.Context(), registered, jobs.Order{Job: jobs.ZOrder}); report.Status != reports.Skipped || *report.Version != fixture.Version {
			t.Errorf("%s: it was sorted again: %+v", fixture.Name, report)
		}
	}
}
