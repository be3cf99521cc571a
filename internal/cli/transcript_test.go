package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/maintainer/maintainer/internal/cli/demo"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A page is played from top to bottom, in a folder of its own and on a fake clock.
//
//   - In a console block, each line that begins with "$ " is run, and the lines after it are its output.
//   - A YAML block that begins with "# policy.yaml" is saved under that name.
//   - A comment "<!-- given: ... -->" sets the scene. Its forms are in player.given.
var pageStep = regexp.MustCompile("(?s)```console\n(.*?)```|```yaml\n(# policy.yaml\n.*?)```|<!-- given: (.*?) -->")

// manualStart is in the past, so that a file which a command has just written never looks expired to it.
var manualStart = time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)

func TestTheManualShowsRealOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a lake for each page")
	}
	root, err := filepath.Abs("../..")
	tabletest.Must(t, err)
	texts := pages(t)
	t.Setenv("MAINTAINER_LOG_LEVEL", "warn")
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if !strings.Contains(texts[name], "```console") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			t.Setenv("TMPDIR", t.TempDir())
			var played string
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(manualStart))
				p := &player{t: t, fixtures: filepath.Join(root, "testdata", "tables")}
				played = pageStep.ReplaceAllStringFunc(texts[name], p.play)
			})
			difference := firstDifference(texts[name], played)
			switch {
			case difference == "" || t.Failed():
			case os.Getenv("UPDATE") != "":
				tabletest.Must(t, os.WriteFile(filepath.Join(root, name), []byte(played), 0o666))
			default:
				t.Errorf("%s\nIf the new output is right, run this test with UPDATE=1.", difference)
			}
		})
	}
}

// A player carries out the steps of one page.
type player struct {
	t        *testing.T
	fixtures string
	exitCode int

	// hook is nil unless the page has one.
	hook *hookServer
}

// play carries out one step, and returns it as the page should have it.
func (p *player) play(step string) string {
	parts := pageStep.FindStringSubmatch(step)
	console, policy, scene := parts[1], parts[2], parts[3]
	switch {
	case policy != "":
		tabletest.Must(p.t, os.WriteFile("policy.yaml", []byte(policy), 0o666))
	case scene != "":
		p.given(strings.Fields(scene))
	default:
		return "```console\n" + p.transcript(console) + "```"
	}
	return step
}

func (p *player) given(words []string) {
	switch words[0] {
	case "lake":
		// "lake" builds the demo's tables in the folder lake, afresh.
		tabletest.Must(p.t, os.RemoveAll("lake"))
		policy, err := demo.Build("lake")
		tabletest.Must(p.t, err)
		tabletest.Must(p.t, os.Remove(policy))
	case "iceberg":
		// "iceberg" builds the demo's tables with the Iceberg one, whose catalog is lake/catalog.db.
		p.given([]string{"lake"})
		tabletest.Must(p.t, demo.AddIceberg(p.t.Context(), "lake"))
		p.dateNewFiles()
	case "table":
		// "table FIXTURE DIR" copies a table, as if it had been written just now.
		p.copyTable(words[1], words[2])
	case "hook":
		// "hook VARIABLE" serves a webhook, and writes what it gets to posted.json.
		p.hook = serveHook(p.t, words[1])
	case "daily":
		// "daily DATE" makes a pass each day, and stops on that date before its pass.
		last, err := time.Parse(time.DateOnly, words[1])
		tabletest.Must(p.t, err)
		for time.Sleep(units.Day); time.Now().Before(last); time.Sleep(units.Day) {
			p.maintainer("run --config policy.yaml")
			p.requireSuccess("a daily pass")
		}
	default:
		p.t.Fatalf("the scene %q is unknown", words)
	}
}

var epochMillis = regexp.MustCompile(`\b1[789]\d{11}\b`)

func (p *player) copyTable(fixture, dir string) {
	tabletest.Must(p.t, os.CopyFS(dir, os.DirFS(filepath.Join(p.fixtures, fixture))))
	logFiles, err := filepath.Glob(filepath.Join(dir, "_delta_log", "*"))
	tabletest.Must(p.t, err)
	for _, name := range logFiles {
		if extension := filepath.Ext(name); extension != ".json" && extension != ".crc" {
			continue
		}
		text, err := os.ReadFile(name)
		tabletest.Must(p.t, err)
		text = epochMillis.ReplaceAll(text, fmt.Append(nil, time.Now().UnixMilli()))
		tabletest.Must(p.t, os.WriteFile(name, text, 0o666))
	}
	p.dateNewFiles()
}

// dateNewFiles gives the files that were just written the fake clock's time.
func (p *player) dateNewFiles() {
	now := time.Now()
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil || !info.ModTime().After(now) {
			return err
		}
		return os.Chtimes(name, now, now)
	})
	tabletest.Must(p.t, err)
}

// transcript runs a block's commands. One may fail only if the block goes on to show its exit code.
func (p *player) transcript(block string) string {
	var text strings.Builder
	for line := range strings.Lines(block) {
		command, isCommand := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "$ ")
		if !isCommand {
			continue
		}
		text.WriteString(line)
		if command == "echo $?" {
			fmt.Fprintln(&text, p.exitCode)
			p.exitCode = 0
			continue
		}
		p.requireSuccess(text.String())
		text.WriteString(p.run(command))
	}
	p.requireSuccess(text.String())
	return text.String()
}

func (p *player) requireSuccess(what string) {
	if p.exitCode != 0 {
		p.t.Fatalf("exit %d from:\n%s", p.exitCode, what)
	}
}

// maintainerLine splits a command line into maintainer's arguments and a pipe or a redirection.
var maintainerLine = regexp.MustCompile(`^maintainer ([^|>]*)(.*)$`)

// run runs maintainer in this process, where the fake clock is, and all else in a shell.
func (p *player) run(line string) string {
	parts := maintainerLine.FindStringSubmatch(line)
	if parts == nil {
		return p.shell(line, "")
	}
	return p.shell("cat "+parts[2], p.maintainer(parts[1]))
}

var demoFolder = regexp.MustCompile(`\S*/maintainer-demo-\d+`)

func (p *player) maintainer(args string) string {
	var output bytes.Buffer
	p.exitCode = execute(p.t.Context(), strings.Fields(args), &output, &output)
	p.savePosts()
	p.dateNewFiles()
	here, err := os.Getwd()
	tabletest.Must(p.t, err)
	text := strings.ReplaceAll(output.String(), "file://"+here, "file:///data")
	return demoFolder.ReplaceAllString(text, "/tmp/maintainer-demo-1234")
}

func (p *player) savePosts() {
	if p.hook == nil {
		return
	}
	for _, body := range p.hook.take() {
		var indented bytes.Buffer
		tabletest.Must(p.t, json.Indent(&indented, body, "", "  "))
		p.shell("cat >> posted.json", indented.String()+"\n")
	}
}

func (p *player) shell(script, input string) string {
	command := exec.Command("sh", "-c", script)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s\nIts input was:\n%s", script, err, output, input)
	}
	return string(output)
}

var sizeInText = regexp.MustCompile(`[\d.]+ (?:B|KiB|MiB|GiB)\b`)

// shareInText is a share of a table's bytes, with the bar that may follow it.
var shareInText = regexp.MustCompile(`([\d.]+)%(?: +[█-▏]+)?`)

// snapshotID is random, and so has nearly 19 digits.
var snapshotID = regexp.MustCompile(`\b\d{14,19}\b`)

// firstDifference is empty if two texts say the same. Sizes may differ by a
// twentieth and shares by half a point, since random file names compress differently each time.
func firstDifference(shown, actual string) string {
	shownLines := strings.Split(shown, "\n")
	actualLines := strings.Split(actual, "\n")
	for i := range min(len(shownLines), len(actualLines)) {
		if !sayTheSame(shownLines[i], actualLines[i]) {
			return fmt.Sprintf("line %d shows\n%s\nand the command gives\n%s", i+1, shownLines[i], actualLines[i])
		}
	}
	if len(shownLines) != len(actualLines) {
		return "the page ends at another line than the commands' output"
	}
	return ""
}

func sayTheSame(a, b string) bool {
	wordsOf := func(line string) []string {
		line = snapshotID.ReplaceAllString(line, "ID")
		line = sizeInText.ReplaceAllString(line, "SIZE")
		return strings.Fields(shareInText.ReplaceAllString(line, "SHARE"))
	}
	return slices.Equal(wordsOf(a), wordsOf(b)) &&
		slices.EqualFunc(shareInText.FindAllStringSubmatch(a, -1), shareInText.FindAllStringSubmatch(b, -1), areCloseShares) &&
		slices.EqualFunc(sizeInText.FindAllString(a, -1), sizeInText.FindAllString(b, -1), areCloseSizes)
}

func areCloseShares(a, b []string) bool {
	shareA, errA := strconv.ParseFloat(a[1], 64)
	shareB, errB := strconv.ParseFloat(b[1], 64)
	return errA == nil && errB == nil && math.Abs(shareA-shareB) <= 0.5
}

func areCloseSizes(a, b string) bool {
	if a == b {
		return true
	}
	sizeA, errA := units.ParseSize(a)
	sizeB, errB := units.ParseSize(b)
	return errA == nil && errB == nil && math.Abs(float64(sizeA-sizeB)) <= float64(sizeA)/20
}
