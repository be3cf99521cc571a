package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"

	"golang.org/x/term"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/printable"
)

// show prints a command's result: as JSON, or as the text that layOut makes of it.
func (a *app) show(result any, layOut func(*render.Page)) error {
	if a.flags.output == formatJSON {
		return a.printJSON(result)
	}
	page := &render.Page{Colour: hasColour(a.stdout)}
	layOut(page)
	return a.print(page.String())
}

// finish prints what jobs did to some tables, and settles the exit code.
func (a *app) finish(tables ...*reports.Table) error {
	a.code = exitCode(tables...)
	err := a.showJobs(document.Jobs{DryRun: a.runner.DryRun, Tables: tables, Search: a.searched})
	a.printErrors(tables)
	return err
}

func (a *app) showJobs(result document.Jobs) error {
	return a.show(result, func(page *render.Page) {
		page.Jobs(result)
		page.Skipped(result.Search)
	})
}

func (a *app) printJSON(result any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return failed(encoder.Encode(result))
}

func (a *app) print(text string) error {
	_, err := io.WriteString(a.stdout, text)
	return failed(err)
}

func (a *app) printErrors(tables []*reports.Table) {
	for _, table := range tables {
		if table.Error != "" {
			a.printError(table.Label(), table.Error)
		}
	}
}

// printError writes to stderr. The table is empty for an error that concerns none.
func (a *app) printError(table, message string) {
	if a.flags.logFormat == formatJSON {
		slog.New(slog.NewJSONHandler(a.stderr, nil)).Error(message, "table", table)
		return
	}
	if table != "" {
		table = printable.Line(table) + ": "
	}
	fmt.Fprintf(a.stderr, "maintainer: %s%s\n", table, printable.Lines(message, "            "))
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func hasColour(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }
