package render

import (
	"fmt"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
)

// erasureRecord lays out an erasure for someone who was not there.
func (p *Page) erasureRecord(table *reports.Table, record *reports.Erasure) {
	isPlan := record.Result == reports.ErasurePlanned
	p.gap()
	if isPlan {
		p.line("An erasure would do this:")
	} else {
		p.line("Record of erasure")
		p.erasureResult(record)
	}
	p.fact("Table", table.Table)
	p.fact("Covers", "every row deleted and column dropped up to "+table.VersionName(record.Covers))

	lost := units.Count(record.VersionsLost, "version")
	if table.IsIceberg() {
		lost = units.Count(record.VersionsLost, "snapshot")
	}
	if !record.OldestLost.IsZero() {
		lost += ", back to " + record.OldestLost.Format(time.RFC3339)
	}
	if isPlan {
		p.paintedFact("History", yellow, "time travel, restore, undo and the change feed would be lost for "+lost+
			"; a query or a stream that still reads one of those would fail")
		p.fact("Deletes", sizeInFiles(record.BytesDeleted, record.FilesDeleted)+", and the files that a purge replaces")
	} else {
		p.erasureWork(table, record, lost)
	}
	for i, place := range record.NotReached {
		label := "Not reached"
		if i > 0 {
			label = ""
		}
		p.fact(label, place)
	}
	p.namedFiles("deleted values may remain in", record.Remaining)
	p.namedFiles("spared, and not looked into", record.Spared)
}

func (p *Page) erasureResult(record *reports.Erasure) {
	switch record.Result {
	case reports.Erased:
		p.paintedFact("Result", green, "erased: no file under the table holds those rows and columns any more")
	case reports.ErasedButForSpared:
		p.paintedFact("Result", yellow, "erased from every file that the table knows; "+units.Count(record.Spared.Count, "other file")+" spared, as listed below")
	default:
		p.paintedFact("Result", red, "not erased; see the error")
	}
}

func (p *Page) erasureWork(table *reports.Table, record *reports.Erasure, lost string) {
	p.fact("Time", fmt.Sprintf("%s to %s, by maintainer %s", record.Started.Format(time.RFC3339), record.Finished.Format(time.RFC3339), record.Release))
	p.fact("Purged", units.Count(record.RowsPurged, "deleted row")+" from live files")
	p.fact("Deleted", sizeInFiles(record.BytesDeleted, record.FilesDeleted))
	if record.HistoryFrom != nil {
		p.fact("History", "starts at "+table.VersionName(*record.HistoryFrom)+"; it lost "+lost)
	}
	if record.FilesChecked > 0 {
		p.fact("Checked", "all "+units.Count(record.FilesChecked, "file")+" under the table, by a new listing")
	}
}

func (p *Page) namedFiles(title string, named reports.NamedFiles) {
	if named.Count == 0 {
		return
	}
	var rows [][]string
	for _, file := range named.Files[:min(len(named.Files), maxListLines)] {
		rows = append(rows, []string{printable.Line(file.Path), printable.Line(file.Reason)})
	}
	p.list(title, rows)
	p.more("    ", int(named.Count)-len(rows))
}
