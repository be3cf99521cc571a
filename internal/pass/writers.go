package pass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/logdir"
	"github.com/maintainer/maintainer/internal/provenance"
)

// historyCommits is how far back we look for who writes a table.
const historyCommits = 100

// LockFamily is that of the Writer which stands for a DynamoDB lock's files.
const LockFamily = "dynamodb"

// A Writer is an engine in a table's recent history. Its JSON fields are public.
type Writer struct {
	Engine  string `json:"engine"`
	Family  string `json:"family"` // as accept_writers spells it
	Commits int    `json:"commits"`
}

// Writers are in the order of their engines' names. An idle writer is
// invisible, so they are evidence only against a commit mode.
type Writers []Writer

// WritersOf reads the recent history, and shows each commit to visit, newest first.
func WritersOf(ctx context.Context, state *delta.State, visit func(*delta.Commit, Writer)) (Writers, error) {
	writers := Writers{}
	err := state.Recent(ctx, historyCommits, func(c *delta.Commit) bool {
		family, engine := familyOf(c.Info)
		i := slices.IndexFunc(writers, func(w Writer) bool { return w.Engine == engine })
		if i < 0 {
			i, writers = len(writers), append(writers, Writer{Engine: engine, Family: family})
		}
		writers[i].Commits++
		visit(c, writers[i])
		return true
	})
	if err != nil {
		return nil, err
	}
	staged, err := state.Table.Store.List(ctx, logdir.Dir+"/.tmp", "")
	if len(staged) > 0 {
		writers = append(writers, Writer{Engine: "files of a DynamoDB lock in _delta_log/.tmp", Family: LockFamily})
	}
	slices.SortFunc(writers, func(a, b Writer) int { return cmp.Compare(a.Engine, b.Engine) })
	return writers, err
}

func familyOf(info delta.CommitInfo) (family, engine string) {
	details := provenance.Of(info)
	for _, name := range []string{info.EngineInfo, details.ClientVersion, details.ClusterID} {
		for _, family := range []string{"maintainer", "delta-rs", "databricks", "kernel", "apache-spark", "trino", "flink"} {
			if strings.HasPrefix(strings.ToLower(name), family) {
				return strings.TrimPrefix(family, "apache-"), name
			}
		}
	}
	if info.EngineInfo != "" {
		return "unknown", info.EngineInfo
	}
	return "unknown", "commits that name no engine"
}

// Unconditional returns those that may commit without a condition, and that nobody vouches for.
func (writers Writers) Unconditional(accepted []string) Writers {
	return slices.DeleteFunc(slices.Clone(writers), func(w Writer) bool {
		return w.Family == "delta-rs" || w.Family == "maintainer" || slices.ContainsFunc(accepted, func(name string) bool {
			return strings.EqualFold(name, w.Family) || strings.HasPrefix(strings.ToLower(w.Engine), strings.ToLower(name))
		})
	})
}

// Families names each family once, in order.
func (writers Writers) Families() []string {
	var families []string
	for _, w := range writers {
		families = append(families, w.Family)
	}
	slices.Sort(families)
	return slices.Compact(families)
}

func (writers Writers) String() string {
	var parts []string
	for _, w := range writers {
		parts = append(parts, fmt.Sprintf("%s (%s)", w.Family, w.Engine))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
