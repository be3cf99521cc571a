package record

import (
	"io"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

const (
	// rowGroupBytes is measured before compression.
	rowGroupBytes = 24 << 20

	// queuedBatches lets the caller go on while a row group is being written out.
	queuedBatches = 3
)

// A Writer writes rows to a file. It encodes batches in the background while
// the caller fills the next. It must end in Close or Wait.
type Writer struct {
	file   *parquet.Writer
	schema *parquet.Schema
	codec  parquet.Codec
	chunks []parquet.ChunkWriter

	// pending counts the bytes in the open row group.
	pending int

	filling *Batch

	// queue holds the batches that are being encoded, oldest first.
	queue []*encoding
}

// An encoding is the work on one batch. Its error, which may be that of an earlier one, is valid once done is closed.
type encoding struct {
	batch *Batch
	done  chan struct{}
	err   error
}

func (e *encoding) wait() error {
	<-e.done
	return e.err
}

// NewWriter starts a file whose top-level columns are all optional.
func NewWriter(out io.Writer, schema *parquet.Schema, codec parquet.Codec) *Writer {
	return &Writer{
		file:    parquet.NewWriter(out, schema),
		schema:  schema,
		codec:   codec,
		chunks:  make([]parquet.ChunkWriter, len(schema.Leaves)),
		filling: newBatch(schema),
	}
}

// Begin starts a row in which only this top-level column is not null.
func (w *Writer) Begin(column *parquet.Node) (*Batch, error) {
	if w.filling.rows == batchRows {
		if err := w.handOver(); err != nil {
			return nil, err
		}
	}
	w.filling.begin(column)
	return w.filling, nil
}

// handOver queues the full batch, and finds another to fill.
func (w *Writer) handOver() error {
	earlier := w.queue
	current := &encoding{batch: w.filling, done: make(chan struct{})}
	w.queue = append(w.queue, current)
	go func() {
		defer close(current.done)
		defer parallel.Recover(&current.err)
		if current.err = waitForAll(earlier); current.err == nil {
			current.err = w.encode(current.batch)
		}
	}()
	if len(w.queue) <= queuedBatches {
		w.filling = newBatch(w.schema)
		return nil
	}
	oldest := w.queue[0]
	w.queue = w.queue[1:]
	w.filling = oldest.batch
	return oldest.wait()
}

// waitForAll needs to wait only for the last, which has waited for the others.
func waitForAll(queue []*encoding) error {
	if len(queue) == 0 {
		return nil
	}
	return queue[len(queue)-1].wait()
}

// Wait returns once nothing runs in the background.
func (w *Writer) Wait() error { return waitForAll(w.queue) }

func (w *Writer) encode(b *Batch) error {
	if w.pending >= rowGroupBytes {
		if err := w.closeRowGroup(); err != nil {
			return err
		}
	}
	for _, column := range w.schema.Root.Children {
		b.pad(column)
	}
	startsRowGroup := w.pending == 0
	for i, leaf := range w.schema.Leaves {
		if startsRowGroup {
			w.chunks[i].Reset(leaf, w.codec)
		}
		if err := w.chunks[i].Write(&b.vectors[i]); err != nil {
			return err
		}
		w.pending += 1 + len(b.vectors[i].Values.Data)
	}
	b.reset()
	return nil
}

func (w *Writer) closeRowGroup() error {
	w.pending = 0
	for i := range w.chunks {
		chunk, err := w.chunks[i].Finish()
		if err != nil {
			return err
		}
		if err := w.file.WriteChunk(chunk); err != nil {
			return err
		}
	}
	return nil
}

// Close ends a file of at least one row, and returns its size.
func (w *Writer) Close(createdBy string, metadata map[string]string) (int64, error) {
	if err := w.Wait(); err != nil {
		return 0, err
	}
	if err := w.encode(w.filling); err != nil {
		return 0, err
	}
	if err := w.closeRowGroup(); err != nil {
		return 0, err
	}
	err := w.file.Close(createdBy, metadata)
	return w.file.Size(), err
}
