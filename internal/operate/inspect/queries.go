package inspect

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/queries/advisor"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// describeQueries finds what the table's workload reads, and would read in other layouts. commits may be nil.
// Unless a user gave queries, it looks only at a table that is large enough for a sort to help.
func (i *inspection) describeQueries(ctx context.Context, commits advisor.Commits) {
	sources := i.Runner.Queries
	isAskedFor := len(sources.Paths) > 0
	if i.columns == nil || !i.isPresent() || !isAskedFor && !i.policy.ZOrder.Auto && i.Health.Bytes < 2*i.policy.Compact.TargetBytes {
		return
	}
	if err := i.reviewQueries(ctx, commits, isAskedFor); err != nil {
		i.warn(fmt.Errorf("could not judge the table by its queries: %w", err))
	}
}

func (i *inspection) reviewQueries(ctx context.Context, commits advisor.Commits, isAskedFor bool) error {
	record, err := tablestate.LoadQueries(ctx, i.table.Store())
	if err != nil {
		return err
	}
	learner, err := advisor.New(advisor.Table{
		Registered: i.registered,
		Snapshot:   i.table,
		Policy:     i.policy,
		Now:        i.now,
		Resources:  rewrite.WithShare(i.Runner.Resources, max(i.Runner.Resources.MemoryBytes/maxTablesAtOnce, logBytes)),
		Commits:    commits,
	}, record)
	if err != nil {
		return err
	}
	if err := learner.Learn(ctx, i.Runner.Queries); err != nil {
		return err
	}
	if !isAskedFor && learner.Findings.Scans == 0 {
		return nil
	}
	if err := learner.Review(ctx); err != nil {
		return err
	}
	i.Queries = &learner.Findings
	i.Warnings = append(i.Warnings, learner.Warnings...)
	if !learner.HasDeclaredKeys() {
		i.advisedKeys = record.Keys
	}
	return nil
}

// withStoredKeys gives a policy the keys that passes have chosen, if it leaves the choice to them.
func (i *inspection) withStoredKeys(ctx context.Context, policy policies.Policy) policies.Policy {
	if !i.isPresent() || !jobrunner.ChoosesKeys(i.table, policy) {
		return policy
	}
	// describeQueries reads the record again, and warns if it cannot.
	record, err := tablestate.LoadQueries(ctx, i.table.Store())
	if err == nil && record.Keys != nil {
		advisor.Apply(*record.Keys, &policy)
	}
	return policy
}

// adviseFromQueries comes before the advice on other rewrites, since a sort takes their place.
func (a *adviser) adviseFromQueries() {
	found := a.Queries
	if found == nil || a.refuses(jobs.ZOrder) {
		return
	}
	var bloom []string
	if len(found.BloomFilters) > 0 {
		bloom = []string{"--bloom-filter", strings.Join(slices.Concat(a.policy.Compact.BloomFilter, found.BloomFilters), ",")}
	}
	bloomReason := "equality filters on " + strings.Join(found.BloomFilters, ", ") + " read much of the table, and Bloom filters would let them skip row groups"
	switch chosen := found.Chosen; {
	case chosen != nil && a.policy.ZOrder.Enabled:
		// A table with few scans is not untidy for lack of a sort.
		if chosen.RepaidAfter <= found.ScansPerMonth {
			savedBytes := found.Now.ReadBytes - chosen.ReadBytes
			a.savedBytes = float64(savedBytes) * float64(found.ScansPerMonth)
			a.problem(untidy, units.Size(savedBytes)+" to save on each scan")
			a.merge.Bins = nil
		}
		a.sort.Bins = nil
		reason := found.Verdict
		if bloom != nil {
			reason += "; " + bloomReason
		}
		a.sayCommitting(reason, jobs.ZOrder, append(flagsOf(chosen.Keys), bloom...)...)
	case bloom != nil:
		a.say(bloomReason+"; name them in compact.bloom_filter, or with --bloom-filter, for new files to get them", noCommand)
	}
}

func flagsOf(keys findings.Keys) []string {
	flags := []string{"--by", strings.Join(keys.By, ",")}
	if keys.Weights != nil {
		flags = append(flags, "--weights", curves.FormatWeights(keys.Weights))
	}
	if keys.Curve != curves.ZOrder {
		flags = append(flags, "--curve", keys.Curve)
	}
	return flags
}

// queriesSection names the files of queries in a starter policy. It is "" where there are none.
func (in *Inspector) queriesSection() string {
	var paths []string
	for _, path := range in.Runner.Queries.Paths {
		if address.IsRelativePath(path) {
			// The policy may be saved in any folder. Without a working folder, the path stays as it is.
			if absolute, err := filepath.Abs(path); err == nil {
				path = absolute
			}
		}
		paths = append(paths, path)
	}
	if paths == nil {
		return ""
	}
	return "queries: " + yamlList(paths) + "\n"
}

// writeAdvisedKeys adds them to a table's entry in a starter policy.
func writeAdvisedKeys(text *strings.Builder, r *Report) {
	keys := r.advisedKeys
	if keys == nil {
		return
	}
	fmt.Fprintf(text, "    # From the queries: %s.\n", comment(r.Queries.Verdict))
	fmt.Fprintln(text, "    # To let passes follow the queries as they change, write `zorder: {auto: true}` instead.")
	settings := "by: " + yamlList(keys.By)
	if keys.Weights != nil {
		settings += ", weights: [" + strings.ReplaceAll(curves.FormatWeights(keys.Weights), ",", ", ") + "]"
	}
	if keys.Curve != curves.ZOrder {
		settings += ", curve: " + keys.Curve
	}
	fmt.Fprintf(text, "    zorder: {%s}\n", settings)
}

// withBloomFilters returns an entry's lines for the section compact, which may come only once. codecLine may be "" or a comment.
func withBloomFilters(codecLine string, found *findings.Findings) (lines []string) {
	const sectionStart = "compact: {"
	if found != nil && len(found.BloomFilters) > 0 {
		lines = append(lines, "# The Bloom filters are for equality filters that the order does not serve.")
		withBloom := sectionStart + "bloom_filter: " + yamlList(found.BloomFilters)
		if rest, isInForce := strings.CutPrefix(codecLine, sectionStart); isInForce {
			return append(lines, withBloom+", "+rest)
		}
		lines = append(lines, withBloom+"}")
	}
	if codecLine != "" {
		lines = append(lines, codecLine)
	}
	return lines
}

func yamlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
