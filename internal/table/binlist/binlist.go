// Package binlist records which files of a rewrite's commit were in one bin, so that
// each bin can be undone by itself. Commits store its text, so the spelling is kept for good.
package binlist

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/table/schema"
)

// Key is where a Delta commit's tags and an Iceberg snapshot's summary have the list.
const Key = "maintainer.bins"

const base = 36

// A Bin has the paths of its inputs and outputs, as the commit spells them.
type Bin struct {
	Partition *schema.Partition
	Paths     []string
}

// Encode gives the number of each file's bin, in the order of the paths. It is "" where the partitions tell the bins apart.
func Encode(bins []Bin) string {
	numberOf := map[string]int{}
	partitions := map[*schema.Partition]bool{}
	for number, bin := range bins {
		partitions[bin.Partition] = true
		for _, path := range bin.Paths {
			numberOf[path] = number
		}
	}
	if len(partitions) == len(bins) {
		return ""
	}
	var numbers []string
	for _, path := range slices.Sorted(maps.Keys(numberOf)) {
		numbers = append(numbers, strconv.FormatInt(int64(numberOf[path]), base))
	}
	return strings.Join(numbers, ",")
}

// Decode takes all the paths of a commit, and returns a name for the bin of each. It is nil unless the list fits them.
func Decode(list string, paths []string) map[string]string {
	numbers := strings.Split(list, ",")
	if list == "" || len(numbers) != len(paths) {
		return nil
	}
	binOf := map[string]string{}
	for i, path := range slices.Sorted(slices.Values(paths)) {
		binOf[path] = numbers[i]
	}
	return binOf
}
