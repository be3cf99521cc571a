package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/maintainer/maintainer/internal/logdir"
)

// totals are what a version's checksum file says of its live files.
type totals struct {
	Files int64 `json:"numFiles"`
	Bytes int64 `json:"tableSizeBytes"`
}

// checkTotals holds a replay against the version's checksum file, if it had
// one. That is the only sign of a commit that was cut between two lines, or of
// a checkpoint that lost actions.
func (s *State) checkTotals(ctx context.Context, found totals) error {
	if s.checksummed != s.Version {
		return nil
	}
	name := logdir.ChecksumName(s.Version)
	raw, err := s.Table.Store.Read(ctx, name, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	// The file is optional, so one that cannot be read says nothing.
	if stated := found; json.Unmarshal(raw, &stated) == nil && stated != found {
		return fmt.Errorf("the log gives version %d %d live files of %d bytes, and %s says %d of %d; a commit or checkpoint "+
			"is damaged, so put it back from a backup, or delete that checksum file if the log is right",
			s.Version, found.Files, found.Bytes, name, stated.Files, stated.Bytes)
	}
	return nil
}
