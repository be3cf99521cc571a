package delta

import (
	"context"
	"sync"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parallel"
)

// A reading is a commit that is being read in the background.
type reading struct {
	index  int
	blocks chan *parsing

	// err is valid once blocks is closed.
	err error
}

// A parsing is a block that is being parsed in the background. Its error is valid once done is closed.
type parsing struct {
	*block
	done chan struct{}
	err  error
}

// eachInReverse visits the file actions of JSON files from the very last to the
// first, with the index of their file. It reads the next few files meanwhile.
func (s *State) eachInReverse(ctx context.Context, names []string, want Want, visit func(index int, b batch) error) error {
	ahead := readAhead{log: s.log, depth: depthFor(want), failOnBlank: want&failOnBlank != 0}
	defer ahead.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var queue []*reading
	next := len(names) - 1
	for next >= 0 || len(queue) > 0 {
		for next >= 0 && len(queue) < s.Table.readAhead() {
			r := &reading{index: next, blocks: make(chan *parsing)}
			queue = append(queue, r)
			ahead.running.Go(func() { ahead.read(ctx, r, names[r.index]) })
			next--
		}
		r := queue[0]
		queue = queue[1:]
		for p := range r.blocks {
			<-p.done
			if p.err != nil {
				return logdir.FileError{Name: names[r.index], Err: p.err}
			}
			if err := p.drain(func(b batch) error { return visit(r.index, b) }); err != nil {
				return err
			}
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// A readAhead is the background work of one eachInReverse.
type readAhead struct {
	log         *logFiles
	depth       depth
	failOnBlank bool
	running     sync.WaitGroup
}

// read hands on each block while it is still being parsed, so that a large commit has two parsers.
func (a *readAhead) read(ctx context.Context, r *reading, name string) {
	defer close(r.blocks)
	defer parallel.Recover(&r.err)
	r.err = a.log.each(ctx, name, func(b *block, lines []byte) error {
		if a.failOnBlank && isBlankText(lines) {
			return errBlank
		}
		p := &parsing{block: b, done: make(chan struct{})}
		a.running.Go(func() { a.parse(p, lines) })
		select {
		case r.blocks <- p:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (a *readAhead) parse(p *parsing, lines []byte) {
	defer close(p.done)
	defer parallel.Recover(&p.err)
	p.err = damaged(p.parse(lines, a.depth, nil))
}
