package delta

import (
	"bytes"
	"fmt"
	"io/fs"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
)

// An erasure overwrites recent commits with blank ones. To a reader that began
// earlier such a commit is one that has gone, and not one that changed no file.

var errBlank = fmt.Errorf("an erasure has blanked it: %w", fs.ErrNotExist)

// maxBlankBytes spares large commits the search.
const maxBlankBytes = 8 << 10

var blankProtocol = []byte(`"readerFeatures":["` + logdir.BlankFeature + `"]`)

// isBlankText is for a replay, which parses only the actions that name a data file.
func isBlankText(lines []byte) bool {
	return len(lines) <= maxBlankBytes && bytes.Contains(lines, blankProtocol)
}

func (c *Commit) isBlank() bool { return c.Protocol != nil && c.Protocol.Has(logdir.BlankFeature) }
