// Package policies reads policy files, and resolves what applies to one table.
package policies

import (
	"errors"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

// ErrInvalid marks a policy or a flag that is wrong, alone or for its table.
var ErrInvalid = invalid.Err

// Mode says how far a pass goes on a table.
type Mode string

// The modes.
const (
	Apply    Mode = "apply"
	PlanOnly Mode = "plan-only"
	Off      Mode = "off"
)

// Verification is how a rewrite checks its outputs before it commits them.
type Verification string

// The verifications.
const (
	VerifyCounts   Verification = "counts"
	VerifyChecksum Verification = "checksum"
)

// A Policy is every setting for one table. docs/policy.md describes the keys.
type Policy struct {
	Preset                    string
	Mode                      Mode
	Priority                  int
	ShardByPartition          bool
	UniFormRefreshedElsewhere bool
	Verify                    Verification

	uniForm struct {
		publishes bool
		to        string
	}

	Schedule Schedule
	Window   Window

	// Zone is that of both Schedule and Window.
	Zone *time.Location

	WriterQuiet time.Duration
	MaxDefer    time.Duration

	Access        Access
	Commit        CommitMode
	AcceptWriters []string
	DynamoDB      struct{ Table, Scheme, Endpoint, Region string }

	Compact struct {
		Enabled     bool
		TargetBytes int64

		// smallShare is SmallBytes as a share of the target, or 0 if a size was given.
		smallShare float64
		SmallBytes int64
		MinFiles   int
		Where      string
		Every      time.Duration

		// Compression is "" for that of the inputs.
		Compression string
		BloomFilter []string

		// Effort is fast, balanced or smallest. It is "" for balanced.
		Effort string

		// Outdated also takes the files that are far above the target, or lack the codec or the Bloom filters.
		Outdated bool
	}
	ZOrder struct {
		Enabled bool
		By      []string

		// Curve is "" for zorder, or on a clustered table for hilbert.
		Curve     string
		CubeBytes int64
		Every     time.Duration

		// Weights has each column's share of the curve. It is nil for equal shares.
		Weights []int

		// Auto has the columns, the curve and the weights chosen from the table's queries, unless columns are declared.
		Auto bool
	}
	Expire struct {
		Enabled bool
		Column  string

		// After is 0 where no row expires.
		After time.Duration

		// Format is "" for a column of dates or timestamps, and for text in ISO 8601.
		Format   string
		MaxShare float64
		Every    time.Duration
	}
	Purge struct {
		DeletedRatio float64

		// EraseWithin is 0 where there is no deadline.
		EraseWithin time.Duration

		// Every is how often a purge is needed to meet EraseWithin.
		Every time.Duration

		// FileTime is how long after a purge its old files can be deleted. It is 0 where that is Vacuum.Retain.
		FileTime time.Duration

		// EraseLog means that EraseWithin covers the log too.
		EraseLog bool

		// LogTime is how long after a purge its values have left the log. It is set only with EraseLog.
		LogTime time.Duration
	}
	Checkpoint struct {
		Enabled   bool
		Every     int
		CleanLog  bool
		RetainLog delta.Retention
	}
	Vacuum struct {
		Enabled   bool
		Every     time.Duration
		FullEvery time.Duration
		Retain    delta.Retention

		// KeepVersions is in ascending order.
		KeepVersions []int64

		// MaxDeleteBytes is 0 for no limit.
		MaxDeleteBytes int64
	}
}

func builtIn() Policy {
	p := Policy{
		Mode:        Apply,
		Verify:      VerifyCounts,
		Zone:        time.UTC,
		WriterQuiet: 5 * time.Minute,
		MaxDefer:    units.Day,
	}
	p.Compact.Enabled = true
	p.Compact.TargetBytes = 256 * units.MiB
	p.Compact.smallShare = 0.75
	p.Compact.MinFiles = 5
	p.ZOrder.Enabled = true
	p.ZOrder.CubeBytes = 8 * units.GiB
	p.Expire.Enabled = true
	p.Expire.MaxShare = 0.5
	p.Purge.DeletedRatio = 0.05
	p.Checkpoint.Enabled = true
	p.Checkpoint.Every = 10
	p.Checkpoint.CleanLog = true
	p.Vacuum.Enabled = true
	p.Vacuum.Every = units.Day
	p.Vacuum.FullEvery = 7 * units.Day
	return p
}

// contradiction finds keys that no table can honour together.
func (p Policy) contradiction() error {
	switch {
	case p.ShardByPartition && p.Commit == Exclusive:
		return errors.New("`shard_by: partition` has several shards commit at once, which `commit: exclusive` rules out; change one of them")
	case (p.Expire.Column == "") != (p.Expire.After == 0):
		return errors.New("expire.column and expire.after go together, as do --column and --after; give both")
	case p.Purge.EraseWithin > 0 && !p.Vacuum.Enabled:
		return errors.New("purge.erase_within needs vacuum, which this policy disables; enable it, or remove the deadline")
	case p.Purge.EraseWithin > 0 && len(p.Vacuum.KeepVersions) > 0:
		return errors.New("purge.erase_within cannot be met, since vacuum.keep_versions keeps deleted rows for good; remove one of them")
	case p.Purge.EraseLog && (!p.Checkpoint.Enabled || !p.Checkpoint.CleanLog):
		return errors.New("purge.erase_log needs checkpoint.enabled and checkpoint.clean_log; enable them, or remove purge.erase_log")
	case p.Purge.EraseLog && p.Purge.EraseWithin == 0:
		return errors.New("purge.erase_log extends the deadline of purge.erase_within, which is not set; set it, or remove purge.erase_log")
	default:
		return nil
	}
}
