package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/cli/demo"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

type figures struct {
	FilesRemoved int64 `json:"files_removed"`
	FilesAdded   int64 `json:"files_added"`
	BytesRemoved int64 `json:"bytes_removed"`
	BytesAdded   int64 `json:"bytes_added"`
	BytesFreed   int64 `json:"bytes_freed"`
}

// totalsOf runs a command, which shares nothing with the one before but the files.
func totalsOf(t *testing.T, line string) figures {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := execute(t.Context(), strings.Fields(line+" --config policy.yaml --output json"), &stdout, &stderr); code != exitDone {
		t.Fatalf("%s exits %d: %s", line, code, &stderr)
	}
	var result struct{ Totals figures }
	tabletest.Must(t, json.Unmarshal(stdout.Bytes(), &result))
	return result.Totals
}

func readAll(t *testing.T, pattern string) (contents [][]byte) {
	names, err := filepath.Glob(pattern)
	tabletest.Must(t, err)
	for _, name := range names {
		raw, err := os.ReadFile(name)
		tabletest.Must(t, err)
		contents = append(contents, raw)
	}
	return contents
}

// addDeltaLogs goes by the metrics of our commits, where the report counts their actions.
func (f *figures) addDeltaLogs(t *testing.T) {
	for _, commit := range readAll(t, "*/_delta_log/*.json") {
		var first struct {
			CommitInfo struct {
				EngineInfo       string
				OperationMetrics map[string]string
			}
		}
		tabletest.Must(t, json.NewDecoder(bytes.NewReader(commit)).Decode(&first))
		if strings.HasPrefix(first.CommitInfo.EngineInfo, "maintainer/") {
			f.add(first.CommitInfo.OperationMetrics, "numRemovedFiles", "numAddedFiles", "numRemovedBytes", "numAddedBytes")
		}
	}
}

func (f *figures) addIcebergLog(t *testing.T) {
	var metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
	versions := readAll(t, "*/metadata/*.metadata.json")
	tabletest.Must(t, json.Unmarshal(versions[len(versions)-1], &metadata))
	for _, snapshot := range metadata.Snapshots {
		if snapshot.Summary["engine-name"] == "maintainer" {
			f.add(snapshot.Summary, "deleted-data-files", "added-data-files", "removed-files-size", "added-files-size")
		}
	}
}

func (f *figures) add(metrics map[string]string, keys ...string) {
	for i, figure := range []*int64{&f.FilesRemoved, &f.FilesAdded, &f.BytesRemoved, &f.BytesAdded} {
		// A count of zero may be left out.
		count, _ := strconv.ParseInt(metrics[keys[i]], 10, 64)
		*figure += count
	}
}

func TestAReportEqualsTheLogs(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a lake")
	}
	t.Chdir(t.TempDir())
	policyFile, err := demo.Build(".")
	tabletest.Must(t, err)
	tabletest.Must(t, demo.AddIceberg(t.Context(), "."))
	policy := strings.Replace(string(readAll(t, policyFile)[0]), "defaults:", "defaults:\n  shard_by: partition", 1)
	tabletest.Must(t, os.WriteFile(policyFile, []byte(policy), 0o666))

	// Iceberg's summaries also count the delete files, which are the demo's only tiny files.
	var want figures
	for _, file := range readAll(t, "carts/data/*") {
		if len(file) < 2000 {
			want.BytesRemoved -= int64(len(file))
		}
	}
	var removedByPasses int64
	for shard := range 3 {
		pass := totalsOf(t, "run --shard "+strconv.Itoa(shard)+"/3")
		want.BytesFreed += pass.BytesFreed
		removedByPasses += pass.BytesRemoved
	}
	byPasses := totalsOf(t, "report")
	if byPasses.BytesRemoved != removedByPasses {
		t.Errorf("the report has %d bytes removed, and the passes %d", byPasses.BytesRemoved, removedByPasses)
	}
	totalsOf(t, "compact orders --full")
	totalsOf(t, "compact shop.carts --full")
	want.addDeltaLogs(t)
	want.addIcebergLog(t)
	if got := totalsOf(t, "report"); got != want || got.FilesRemoved <= byPasses.FilesRemoved || got.BytesFreed == 0 {
		t.Errorf("the report has %+v, the logs %+v, and the passes alone %+v", got, want, byPasses)
	}
	if got := totalsOf(t, "report --since 2d --until 1d"); got != (figures{}) {
		t.Errorf("the day before has %+v", got)
	}

	// The passes' commits outlast the log.
	totalsOf(t, "checkpoint events")
	totalsOf(t, "clean-log events --retain 0 --allow-short-retention")
	if commits := readAll(t, "events/_delta_log/*.json"); len(commits) > 1 {
		t.Fatalf("%d commits are left", len(commits))
	}
	if got := totalsOf(t, "report"); got != want {
		t.Errorf("after a clean-up the report has %+v, want %+v", got, want)
	}

	// The log outlasts the history.
	before := totalsOf(t, "report orders shop.carts")
	histories, err := filepath.Glob("*/_maintainer/history*.json")
	tabletest.Must(t, err)
	for _, name := range histories {
		tabletest.Must(t, os.WriteFile(name, []byte("{\"runs"), 0o666))
	}
	before.BytesFreed = 0
	if got := totalsOf(t, "report orders shop.carts"); got != before {
		t.Errorf("with damaged histories the report has %+v, want %+v", got, before)
	}
}
