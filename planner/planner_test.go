package planner_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// update rewrites the expected plans in testdata/planner.
var update = os.Getenv("UPDATE") != ""

// Each case has a section "files", a line for each file in order of arrival:
//
//	NAME SIZE [part=P] [age=DURATION] [deleted=ROWS of 100] [cube=ID] [by=COLUMNS] [weights=LIST] [provider=NAME]
//
// Every other section is named "JOB [pass] [full] [within=SIZE] [; key: value]..." and holds its plan.
func TestCases(t *testing.T) {
	paths, err := filepath.Glob("../testdata/planner/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			tabletest.Must(t, err)
			table := tableOf(t, string(archive.Files[0].Data))
			for i, section := range archive.Files[1:] {
				got := plan(t, table, section.Name)
				archive.Files[1+i].Data = []byte(got)
				if got != string(section.Data) && !update {
					t.Errorf("%s:\n%s\nwant:\n%s", section.Name, got, section.Data)
				}
			}
			if update {
				tabletest.Must(t, os.WriteFile(path, txtar.Format(archive), 0o666))
			}
		})
	}
}

func tableOf(t *testing.T, files string) *tabletest.Table {
	table := tabletest.New(t, tabletest.Options{
		Partitioned: true, Fields: []tabletest.Object{tabletest.Field("id", "long"), tabletest.Field("other", "long")},
	})
	var actions []tabletest.Object
	for line := range strings.Lines(files) {
		words := strings.Fields(line)
		options := map[string]string{}
		for _, word := range words[2:] {
			key, value, _ := strings.Cut(word, "=")
			options[key] = value
		}
		size, err := units.ParseSize(words[1])
		tabletest.Must(t, err)
		age, err := units.ParseDuration(cmp.Or(options["age"], "0"))
		tabletest.Must(t, err)
		add := tabletest.Add{
			Path: words[0], Size: size, PartitionValues: map[string]*string{"part": new(cmp.Or(options["part"], "a"))},
			ModificationTime: table.Clock.Now().Add(-age).UnixMilli(), Stats: `{"numRecords":100}`, Provider: options["provider"],
		}
		if deleted, err := strconv.ParseInt(options["deleted"], 10, 64); err == nil {
			add.DeletionVector = &delta.DeletionVector{StorageType: "i", Cardinality: deleted}
		}
		if options["cube"] != "" {
			// The tags as they are stored. Every later release must go on reading them.
			add.Tags = map[string]string{
				"maintainer.cube": options["cube"], "maintainer.cube.curve": "zorder",
				"maintainer.cube.columns": `[["` + strings.ReplaceAll(cmp.Or(options["by"], "id"), ",", `"],["`) + `"]]`,
			}
			if options["weights"] != "" {
				add.Tags["maintainer.cube.weights"] = options["weights"]
			}
		}
		actions = append(actions, add.Action())
	}
	table.Commit(actions...)
	return table
}

func plan(t *testing.T, table *tabletest.Table, name string) string {
	parts := strings.Split(name, "; ")
	var settings policies.Settings
	for _, setting := range parts[1:] {
		key, value, _ := strings.Cut(setting, ": ")
		var err error
		settings, err = settings.With(key, value)
		tabletest.Must(t, err)
	}
	request := planner.Request{
		Snapshot: table.Snapshot(), Policy: settings.Stated(), Now: table.Clock.Now(),
		Pass: strings.Contains(parts[0], "pass"), Full: strings.Contains(parts[0], "full"),
	}
	planners := map[string]func(planner.Request) (planner.Rewrite, error){
		"compact": planner.Compact, "zorder": planner.Cluster,
		"purge": func(r planner.Request) (planner.Rewrite, error) { return planner.Purge(r, nil) },
	}
	job := strings.Fields(parts[0])[0]
	plan, err := planners[job](request)
	if err != nil {
		return fmt.Sprintln("error:", err)
	}
	text := plan.Reason + "\n"
	if _, limit, ok := strings.Cut(parts[0], "within="); ok {
		bytes, err := units.ParseSize(limit)
		tabletest.Must(t, err)
		now, later := plan.Within(bytes)
		return text + describe(now) + fmt.Sprintf("gains %.1f of %.1f; later:\n", now.Gain(), plan.Gain()) + describe(later)
	}
	return text + describe(plan)
}

func describe(plan planner.Rewrite) (text string) {
	for _, bin := range plan.Bins {
		text += bin.Partition + ":"
		for _, f := range bin.Files {
			text += " " + f.Path()
		}
		if bin.KeepsCube {
			text += " (stays in its cube)"
		}
		text += "\n"
	}
	return text
}
