// Package querylog reads queries from files on any store: Spark's event logs, SQL text,
// and query history as CSV or JSON. It streams them, and reads only what is new since a cursor.
package querylog

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/maintainer/maintainer/storage"
)

// listingLife is how long the tables of a process go by one listing. Those that do so end at
// the same cursor, and can then share the next batch too. It is just under the default schedule's hour.
const listingLife = 50 * time.Minute

// An Opener opens the store at a location.
type Opener func(ctx context.Context, location string) (storage.Store, error)

// A Library reads the queries at some paths once for all the tables of a lake. Its zero value is ready for concurrent use.
type Library struct {
	start sync.Once
	turn  *semaphore.Weighted

	paths    string
	listedAt time.Time
	listings []listing

	// batches are by the cursor that they start from.
	batches map[string]*Batch
}

// Read returns the queries that came after a cursor. It fails only if the context ends: any other trouble is among the batch's Problems.
func (l *Library) Read(ctx context.Context, paths []string, open Opener, from Cursor, now time.Time) (*Batch, error) {
	l.start.Do(func() { l.turn = semaphore.NewWeighted(1) })
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.turn.Release(1)

	joined := strings.Join(paths, "\x00")
	if l.batches == nil || joined != l.paths || now.Sub(l.listedAt).Abs() >= listingLife {
		listings := listAll(ctx, paths, open)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l.paths = joined
		l.listedAt = now
		l.listings = listings
		l.batches = map[string]*Batch{}
	}
	// A cursor has only maps, numbers and strings, which always encode.
	key, _ := json.Marshal(from)
	if batch := l.batches[string(key)]; batch != nil {
		return batch, nil
	}
	batch := readListed(ctx, l.listings, from, now)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l.keep(string(key), batch)
	return batch, nil
}

// keep makes room for a batch, if need be by forgetting the others.
func (l *Library) keep(key string, batch *Batch) {
	held := batch.bytes
	for otherKey, other := range l.batches {
		held += other.bytes + 2*len(otherKey)
	}
	if held > 2*maxBatchBytes {
		clear(l.batches)
	}
	l.batches[key] = batch
}

func readListed(ctx context.Context, listings []listing, from Cursor, now time.Time) *Batch {
	batch := NewBatch(now)
	batch.Next = Cursor{}
	reader := newFileReader(batch)
	defer reader.close()
	for _, listed := range listings {
		id := shortHash(listed.path)
		if listed.err != nil {
			batch.Problems = append(batch.Problems, listed.err)
			batch.Next[id] = from[id]
			continue
		}
		batch.Next[id] = from[id].advance(listed.files, func(f file, at position) position {
			next, err := reader.read(ctx, f, at)
			if err != nil {
				batch.Problems = append(batch.Problems, &Problem{Path: f.label, IsNamed: f.label == listed.path, Err: err})
			}
			return next
		})
	}
	batch.index()
	return batch
}

// A Problem is a path or a file that could not be read.
type Problem struct {
	Path string

	// IsNamed means that the user gave this very path, and not a folder above it.
	IsNamed bool
	Err     error
}

func (p *Problem) Error() string { return fmt.Sprintf("the queries in %s: %v", p.Path, p.Err) }
func (p *Problem) Unwrap() error { return p.Err }
