package querylog

import (
	"path"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/store/address"
)

// A Subject is a table, by all that queries may call it.
type Subject struct {
	Location string

	// CatalogNames each have their parts, such as a database and a table.
	CatalogNames [][]string

	// PolicyName is "" where the policy gives none.
	PolicyName string
}

// index prepares a batch for Of.
func (b *Batch) index() {
	b.byLastName = map[string][]*Scans{}
	b.byLocation = map[string][]*Scans{}
	for _, scans := range b.All() {
		var last string
		if name := scans.Table.Name; len(name) > 0 {
			last = name[len(name)-1]
		} else {
			id := address.Identity(scans.Table.Location)
			b.byLocation[id] = append(b.byLocation[id], scans)
			last = strings.ToLower(path.Base(id))
		}
		b.byLastName[last] = append(b.byLastName[last], scans)
	}
}

// Of returns the scans of one table. It also counts those of its namesakes,
// which end in the same name, and are at another location or in another database.
func (b *Batch) Of(subject Subject) (own []*Scans, ofNamesakes int) {
	id := address.Identity(subject.Location)
	own = slices.Clone(b.byLocation[id])
	names := subject.names(id)
	var lastParts []string
	for _, name := range names {
		lastParts = append(lastParts, name[len(name)-1])
	}
	slices.Sort(lastParts)
	for _, last := range slices.Compact(lastParts) {
		for _, scans := range b.byLastName[last] {
			switch {
			case slices.ContainsFunc(names, func(name []string) bool { return agree(name, scans.Table.Name) }):
				own = append(own, scans)
			case !slices.Contains(own, scans):
				ofNamesakes += scans.Count()
			}
		}
	}
	return own, ofNamesakes
}

// names are in lower case. A short name takes its database from a longer one, so that sales.events is not taken for logs.events.
func (s Subject) names(id string) [][]string {
	var names [][]string
	for _, name := range s.CatalogNames {
		lower := make([]string, len(name))
		for i, part := range name {
			lower[i] = strings.ToLower(part)
		}
		if len(lower) > 0 {
			names = append(names, lower)
		}
	}
	folder := []string{strings.ToLower(path.Base(id))}
	if database, isDatabase := strings.CutSuffix(strings.ToLower(path.Base(path.Dir(id))), ".db"); isDatabase {
		folder = []string{database, folder[0]}
	}
	others := [][]string{folder}
	if s.PolicyName != "" {
		others = slices.Insert(others, 0, strings.Split(strings.ToLower(s.PolicyName), "."))
	}
	for _, other := range others {
		if !slices.ContainsFunc(names, func(name []string) bool { return len(name) >= len(other) && agree(name, other) }) {
			names = append(names, other)
		}
	}
	return names
}

// agree compares the parts that two names both have, from the last.
func agree(a, b []string) bool {
	shared := min(len(a), len(b))
	return shared > 0 && slices.Equal(a[len(a)-shared:], b[len(b)-shared:])
}

// Count is the number of scans.
func (s *Scans) Count() int {
	count := 0
	for _, shape := range s.Shapes {
		count += shape.Count
	}
	return count
}
