package checkpoint

import (
	"encoding/json"
	"io"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/version"
)

// A rowWriter writes actions to one Parquet file. It must end in close or abandon.
type rowWriter struct {
	layout *layout
	rows   *record.Writer
}

func newRowWriter(out io.Writer, layout *layout) *rowWriter {
	return &rowWriter{layout: layout, rows: record.NewWriter(out, layout.Schema, layout.codec)}
}

// writeOther goes through JSON, so that commits and checkpoints share one spelling of each field.
func (w *rowWriter) writeOther(action action) error {
	raw, err := json.Marshal(action.body)
	if err != nil {
		return err
	}
	column := w.layout.Root.Child(action.kind)
	batch, err := w.rows.Begin(column)
	if err != nil {
		return err
	}
	batch.JSON(column, raw)
	return nil
}

func (w *rowWriter) writeFile(a *delta.FileAction) error {
	column := &w.layout.remove
	if a.Kind == delta.Add {
		column = &w.layout.add
	}
	batch, err := w.rows.Begin(column.node)
	if err != nil {
		return err
	}
	for _, field := range column.fields {
		field.fill(batch, field.node, a)
	}
	return nil
}

// close returns the size of the file.
func (w *rowWriter) close() (int64, error) {
	footer := map[string]string{}
	if w.layout.structStats {
		// Without this, Spark 3 refuses a file that holds a date before 1582.
		footer["org.apache.spark.version"] = "3.1.0"
	}
	return w.rows.Close(version.CreatedBy(), footer)
}

// abandon makes sure that nothing goes on writing to a file that is aborted.
func (w *rowWriter) abandon() { _ = w.rows.Wait() }
