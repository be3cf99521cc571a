package delta

import (
	"context"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A LogFile is what one file of the log holds, but for its file actions.
type LogFile struct {
	Info CommitInfo

	// Protocol and Metadata are nil where the file has none.
	Protocol *Protocol
	Metadata *Metadata

	Txns    []Txn
	Domains []Domain

	// Sidecars are names under the table's root.
	Sidecars []string
}

// ReadLogFile reads all of one commit, checkpoint part or sidecar, by its name
// under the table's root. It visits a JSON file's file actions last to first.
func (t *Table) ReadLogFile(ctx context.Context, name string, visit func(*FileAction) error) (LogFile, error) {
	log := &logFiles{store: t.Store}
	c := new(changes)
	var err error
	if isJSON(name) {
		err = log.read(ctx, name, func(b *block, lines []byte) error {
			var earlier changes
			if err := b.parse(lines, allFields, &earlier); err != nil {
				return err
			}
			c.precede(&earlier)
			return b.drain(oneByOne(visit))
		})
	} else {
		err = log.parquet(ctx, name, func(file *parquet.File) error {
			if err := readChanges(ctx, file, c); err != nil {
				return err
			}
			return readFiles(ctx, file, Tombstones|Details, oneByOne(visit))
		})
	}
	return LogFile{
		Info:     c.info,
		Protocol: c.protocol,
		Metadata: c.metadata,
		Txns:     c.txns,
		Domains:  c.domains,
		Sidecars: c.sidecarNames(),
	}, err
}
