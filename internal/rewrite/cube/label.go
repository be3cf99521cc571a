package cube

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"strings"

	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// A format without tags keeps a file's cube in its name, as a label. Labels
// are stored in tables too, so their form and the digest are kept for good.

const labelStart = "cube-"

var labelForm = regexp.MustCompile(`^` + labelStart + `([0-9a-f-]{36})-([a-z]+)-([0-9a-f]{16})(?:-w([0-9x]+))?$`)

// digest stands for the keys of a sort. own may be nil.
func digest(keys []*schema.Field, own *schema.SortOrder) string {
	var text []byte
	for _, key := range keys {
		text = fmt.Appendf(text, "%d,", key.ID)
	}
	if own != nil {
		for _, key := range own.Keys {
			text = fmt.Appendf(text, ";%d %t %t", key.Field.ID, key.Descending, key.NullsLast)
			if key.Transform != nil {
				text = append(text, key.Transform.Name...)
			}
		}
	}
	hash := fnv.New64a()
	// Writing to a hash cannot fail.
	_, _ = hash.Write(text)
	return fmt.Sprintf("%016x", hash.Sum64())
}

// Label spells a cube's tags for a file's name. It is "" for no tags.
func Label(tags map[string]string) string {
	if tags[idTag] == "" {
		return ""
	}
	label := labelStart + tags[idTag] + "-" + tags[curveTag] + "-" + tags[columnsTag]
	if weights := tags[weightsTag]; weights != "" {
		label += "-w" + strings.ReplaceAll(weights, ",", "x")
	}
	return label
}

// TagsInName returns the tags of the label that a file's name ends in, before its extension, if it has one.
func TagsInName(name string) []table.Pair {
	start := strings.LastIndex(name, labelStart)
	if start < 0 {
		return nil
	}
	label, _, _ := strings.Cut(name[start:], ".")
	parts := labelForm.FindStringSubmatch(label)
	if parts == nil {
		return nil
	}
	tags := []table.Pair{
		{Key: []byte(idTag), Value: []byte(parts[1])},
		{Key: []byte(curveTag), Value: []byte(parts[2])},
		{Key: []byte(columnsTag), Value: []byte(parts[3])},
	}
	if weights := parts[4]; weights != "" {
		tags = append(tags, table.Pair{Key: []byte(weightsTag), Value: []byte(strings.ReplaceAll(weights, "x", ","))})
	}
	return tags
}
