package inspect_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

// skewedTable has more files than are sampled, of numbers that zstd stores far better than Snappy.
func skewedTable(t *testing.T, options tabletest.Options) *tabletest.Table {
	table := tabletest.New(t, options)
	random := rand.New(rand.NewPCG(1, 1))
	var adds []object
	for range 60 {
		ids := make([]int64, 1000)
		for i := range ids {
			ids[i] = int64(math.Exp(20 * random.Float64()))
		}
		adds = append(adds, table.Write("", ids...).Action())
	}
	table.Commit(adds...)
	return table
}

func sampled(t *testing.T, table *tabletest.Table) (*subject, *inspect.Report) {
	s := on(t, table.Open(nil))
	s.SamplesTable = true
	return s, s.look()
}

func TestSavingsAreWhatARewriteThenGives(t *testing.T) {
	table := skewedTable(t, tabletest.Options{})
	version := table.Version
	_, report := sampled(t, table)
	if table.Sync(); table.Version != version || len(table.DataNames()) != 60 {
		t.Fatal("the inspection wrote to the table")
	}
	equal(t, "estimates", len(report.Savings.Estimates), 6)
	for _, estimate := range report.Savings.Estimates {
		s := on(t, skewedTable(t, tabletest.Options{}).Open(nil), "compact.compression: "+estimate.Compression, "compact.effort: "+estimate.Effort)
		written := s.Runner.Do(t.Context(), s.registered, jobs.Order{Job: jobs.Compact}).Jobs[0].BytesAdded
		// More rows sort into longer runs, so a sample shows only a part of what reordering saves.
		tolerance := 0.1
		if estimate.Effort == "smallest" {
			tolerance = 0.3
		}
		if math.Abs(float64(estimate.Bytes)/float64(written)-1) > tolerance {
			t.Errorf("%+v became %d bytes", estimate, written)
		}
	}
}

func TestStarterPolicyProposesZstdUnlessTheTableAsksOtherwise(t *testing.T) {
	s, report := sampled(t, skewedTable(t, tabletest.Options{}))
	if policy, _ := s.StarterPolicy([]*inspect.Report{report}); !strings.Contains(policy, "\n    compact: {compression: zstd} # about ") {
		t.Errorf("the policy is\n%s", policy)
	}
	s, report = sampled(t, skewedTable(t, tabletest.Options{Properties: map[string]string{"delta.parquet.compression.codec": "snappy"}}))
	if policy, _ := s.StarterPolicy([]*inspect.Report{report}); !strings.Contains(policy, "\n    # compact: {compression: zstd}") {
		t.Errorf("with a codec of the table's own, the policy is\n%s", policy)
	}
}

func TestAFileThatCannotBeSampledCostsOnlyTheEstimate(t *testing.T) {
	table := skewedTable(t, tabletest.Options{})
	withoutSample := on(t, table.Open(nil)).look()
	if withoutSample.Savings != nil {
		t.Errorf("no sample was asked for, and there is %+v", withoutSample.Savings)
	}
	lost := table.Snapshot().Files[0].Path()
	table.Put(lost, []byte("damaged"))
	_, report := sampled(t, table)
	if !strings.Contains(report.Savings.Error, lost) || len(report.Savings.Estimates) > 0 {
		t.Errorf("the savings are %+v", report.Savings)
	}
	equal(t, "the table's state", report.Reason, withoutSample.Reason)
}
