package inspect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/text/printable"
)

const starterHead = `# A starter policy, from ` + "`maintainer inspect`" + `. As it stands it changes nothing.
#   1. Save it as policy.yaml, and check each preset.
#   2. See what a pass would do:  maintainer plan --config policy.yaml
#   3. Change the mode to apply:  maintainer run --config policy.yaml
version: 1
defaults:
  mode: plan-only
`

// StarterPolicy returns a policy file, and how many of the tables it lists. It names
// each, so that a new table joins only when someone has looked at it.
func (in *Inspector) StarterPolicy(results []*Report) (policy string, listed int) {
	var entries, leftOut strings.Builder
	byLocation := slices.SortedFunc(slices.Values(results), func(a, b *Report) int { return cmp.Compare(a.Table, b.Table) })
	for _, report := range byLocation {
		switch {
		case report.Findings == nil:
			writeLeftOut(&leftOut, cmp.Or(report.Name, report.Table), cmp.Or(report.Error, report.Reason))
		case report.Refusal != nil:
			writeLeftOut(&leftOut, cmp.Or(report.Name, report.Table), report.Refusal.Reason)
		default:
			in.writeEntry(&entries, report)
			listed++
		}
	}
	if listed == 0 {
		return starterHead + "tables: []\n" + leftOut.String(), 0
	}
	return starterHead + catalogsSection(byLocation) + in.queriesSection() + "tables:\n" + entries.String() + leftOut.String(), listed
}

// catalogsSection describes the catalogs that named the tables. It is "" where there are none.
func catalogsSection(results []*Report) string {
	var configs []catalog.Config
	for _, report := range results {
		if report.binding != nil && !slices.Contains(configs, report.binding.Config) {
			configs = append(configs, report.binding.Config)
		}
	}
	if len(configs) == 0 {
		return ""
	}
	text := "catalogs:\n"
	for _, config := range configs {
		indent := "  - "
		for key, value := range config.Keys() {
			text += fmt.Sprintf("%s%s: %q\n", indent, key, value)
			indent = "    "
		}
	}
	return text
}

// StarterCommand returns the command that prints a starter policy for a root.
// It is empty where there is a policy already, or the inspection is of the past.
func (in *Inspector) StarterCommand(root string) string {
	if in.Flags.Config != "" || !in.AsOf.IsLatest() {
		return ""
	}
	return in.Flags.Command("inspect", root, "", "--print-policy")
}

// comment makes text safe for a YAML comment, which may not hold control characters or byte-order marks.
func comment(text string) string {
	return strings.NewReplacer("\ufeff", `\ufeff`, "\ufffe", `\ufffe`, "\uffff", `\uffff`).Replace(printable.Line(text))
}

func (in *Inspector) writeEntry(text *strings.Builder, r *Report) {
	preset, why := r.habits.preset()
	if r.binding == nil {
		fmt.Fprintf(text, "  - path: %s\n", strconv.Quote(policyPath(r.Table)))
	} else {
		fmt.Fprintf(text, "  - catalog: %q\n    table: %q\n", r.Catalog, r.binding.Table.Name.String())
	}
	fmt.Fprintf(text, "    preset: %s # %s\n", preset, why)
	for _, line := range withBloomFilters(proposedCodec(r.Findings), r.Queries) {
		fmt.Fprintf(text, "    %s\n", line)
	}
	writeAdvisedKeys(text, r)
	if r.CommitModes == nil {
		return
	}
	if in.Flags.AcceptWriters != "" {
		fmt.Fprintf(text, "    accept_writers: %q\n", in.Flags.AcceptWriters)
	}
	if in.Flags.Commit != "" {
		writeChosenMode(text, in.Flags.Commit, r.CommitModes)
		return
	}
	fmt.Fprintln(text, "    # Rewrites are refused until you choose a commit mode. A wrong one can lose a writer's data.")
	for _, mode := range r.CommitModes {
		if mode.Allowed {
			fmt.Fprintf(text, "    # commit: %s # %s\n", mode.Mode, comment(mode.Reason))
		} else {
			writeUnsafeMode(text, mode)
		}
	}
}

func writeLeftOut(text *strings.Builder, table, why string) {
	fmt.Fprintf(text, "\n# Left out: %s\n#   %s\n", comment(table), comment(why))
}

func writeChosenMode(text *strings.Builder, chosen string, modes []CommitMode) {
	for _, mode := range modes {
		if mode.Declared && !mode.Allowed {
			writeUnsafeMode(text, mode)
		}
	}
	fmt.Fprintf(text, "    commit: %q\n", chosen)
}

func writeUnsafeMode(text *strings.Builder, mode CommitMode) {
	fmt.Fprintf(text, "    # The mode %s is unsafe: %s\n", mode.Mode, comment(mode.Reason))
}

var (
	// meaningful is what a policy would take for a glob, a variable or a scheme, or would trim.
	meaningful  = regexp.MustCompile(`[*?\[{]|:/|\s$`)
	globSpecial = regexp.MustCompile(`[*?\[\]{}\\]`)
)

// policyPath spells a location so that a policy in any folder means that table alone.
func policyPath(location string) string {
	if disk, err := address.ParseAs(address.Disk, location); err == nil {
		path, _ := address.LocalPath(disk.Location)
		if meaningful.MatchString(path) || strings.TrimSpace(printable.Line(path)) != path {
			return address.FileURI(path)
		}
		return path
	}
	// An object's key is never percent-encoded, so it becomes a glob that matches only itself.
	if first := strings.IndexAny(location, "*?[{"); first >= 0 {
		cut := strings.LastIndex(location[:first], "/") + 1
		location = location[:cut] + globSpecial.ReplaceAllString(location[cut:], `\$0`)
	}
	if strings.TrimSpace(location) != location {
		location += "/"
	}
	return location
}
