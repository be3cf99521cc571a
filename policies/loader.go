package policies

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/store/address"
)

// A loader adds one file to a Config.
type loader struct {
	walker
	config *Config

	// given says where each thing that must be unique was last given, in any file.
	given map[string]place

	defaults []setting
	entries  []*entry
}

// An entry is an item of `tables`. It has a location, a glob of locations, or a name in a catalog.
type entry struct {
	place    place
	name     string
	location string
	glob     *Glob

	// written becomes the pattern once all catalogs are known.
	written *writtenName
	pattern *catalog.Pattern

	// index is its place among the entries of all files.
	index int

	// defaults are those of its file, unless they hold for every file.
	defaults []setting
	settings []setting
}

func (e *entry) isGlob() bool {
	return e.glob != nil || (e.pattern != nil && e.pattern.ExactName() == nil)
}

func (e *entry) describe() string {
	if e.pattern != nil && e.isGlob() {
		return e.pattern.String() + " in " + e.place.String()
	}
	if e.glob != nil {
		return e.glob.Text + " in " + e.place.String()
	}
	return e.place.String()
}

func (l *loader) load(root *yaml.Node) {
	l.pairs(root, "the file", func(key, value *yaml.Node) {
		switch key.Value {
		case "$schema":
			// Only editors read this key.
		case "version":
			l.version(value)
		case "defaults":
			l.defaults = l.settings(value, "defaults")
			if err := checkNoExpiry(l.defaults); err != nil {
				l.fault(key, err)
			}
		case "stores":
			l.items(value, "stores", "prefix", l.store)
		case "catalogs":
			l.items(value, "catalogs", "name", l.catalog)
		case "notify":
			l.items(value, "notify", "url", l.hook)
		case "tables":
			l.items(value, "tables", "path", l.table)
		default:
			l.lakeKey(key, value)
		}
	})
}

func (l *loader) version(value *yaml.Node) {
	if text, ok := l.text("version", value); ok && plainDigits(text) != "1" {
		l.fault(value, fmt.Errorf("version %s of the policy format is unknown; write `version: 1`", text))
	}
}

func (l *loader) lakeKey(key, value *yaml.Node) {
	_, isTableKey := keys.find(key.Value)
	if isTableKey || keys.isSection(key.Value) {
		l.fault(key, fmt.Errorf("the key %q belongs under `defaults` or in a table's entry; indent it", key.Value))
		return
	}
	readKey(&l.walker, lakeKeys, key.Value, key, value, l.lakeSetting, "version", "stores", "catalogs", "notify", "defaults", "tables")
}

func (l *loader) lakeSetting(name string, at *yaml.Node, apply func(*Config)) {
	if name == "queries" {
		l.addQueries(apply)
		return
	}
	l.unique(at, "the key "+name)
	apply(l.config)
	switch name {
	case "limits.spill_dir":
		l.config.Limits.SpillDir = l.fromFile(l.config.Limits.SpillDir)
	case "audit.path":
		if err := checkLocation(l.config.AuditPath); err != nil {
			l.fault(at, fmt.Errorf("%s: %w", name, err))
		}
		l.config.AuditPath = l.fromFile(l.config.AuditPath)
	}
}

// addQueries adds to those of other files, since each team may have its own.
func (l *loader) addQueries(apply func(*Config)) {
	var given Config
	apply(&given)
	for _, location := range given.Queries {
		l.config.Queries = append(l.config.Queries, l.fromFile(location))
	}
}

// fromFile makes a relative path start at the policy file.
func (l *loader) fromFile(location string) string {
	if !address.IsRelativePath(location) {
		return location
	}
	return filepath.Join(filepath.Dir(l.path), location)
}

func (l *loader) table(node *yaml.Node) {
	e := &entry{place: l.placeOf(node)}
	faultsBefore := l.faults.count
	var path string
	var written writtenName
	var excludes *yaml.Node
	l.pairs(node, "a table's entry, such as `- path: /data/events`,", func(key, value *yaml.Node) {
		switch key.Value {
		case "path":
			path, _ = l.text("path", value)
		case "catalog":
			written.catalog, _ = l.text("catalog", value)
		case "table":
			written.table, _ = l.text("table", value)
		case "name":
			e.name, _ = l.text("name", value)
		case "exclude":
			excludes = value
		default:
			l.setting(keys, &e.settings, key, value, "path", "catalog", "table", "name", "exclude")
		}
	})
	isInCatalog := written.catalog != "" || written.table != ""
	switch {
	case path != "" && isInCatalog:
		l.fault(node, errors.New("give either `path`, or `catalog` and `table`, and not both"))
	case path != "":
		l.tableAtPath(e, node, path, excludes)
	case written.catalog != "" && written.table != "":
		l.tableInCatalog(e, node, written, excludes)
	case l.faults.count > faultsBefore:
	case isInCatalog:
		l.fault(node, errors.New("`catalog` and `table` go together; for all of a catalog's tables, write `table: \"**\"`"))
	default:
		l.fault(node, errors.New("this table has no path; add `path:` with its folder, or `catalog:` and `table:` with its name"))
	}
}

func (l *loader) tableInCatalog(e *entry, node *yaml.Node, written writtenName, excludes *yaml.Node) {
	if excludes != nil {
		written.excludes, _ = l.texts("exclude", excludes)
	}
	if e.name != "" {
		l.unique(node, "the name "+e.name)
	}
	e.written = &written
	l.entries = append(l.entries, e)
}

func (l *loader) tableAtPath(e *entry, node *yaml.Node, path string, excludes *yaml.Node) {
	found, err := l.pattern(path)
	switch {
	case err != nil:
		l.fault(node, err)
		return
	case found.parts != nil:
		e.glob = &Glob{Text: path, pattern: found}
		if excludes != nil {
			l.exclude(e.glob, excludes)
		}
		if e.name != "" {
			l.fault(node, fmt.Errorf("the name %s is for one table, and %s is a glob; name the table in an entry of its own", e.name, path))
		}
	case excludes != nil:
		l.fault(excludes, fmt.Errorf("exclude needs a glob, and %s is one table; end the path with /** to search it", path))
	default:
		e.location = found.root
		l.unique(node, "the table "+found.id)
		if e.name != "" {
			l.unique(node, "the name "+e.name)
		}
	}
	l.entries = append(l.entries, e)
}

func (l *loader) exclude(glob *Glob, node *yaml.Node) {
	texts, _ := l.texts("exclude", node)
	for _, text := range texts {
		excluded, err := l.pattern(text)
		if err != nil {
			l.fault(node, fmt.Errorf("exclude: %w", err))
			continue
		}
		if strings.HasPrefix(text, anyDepth) {
			excluded = excluded.anchoredTo(glob)
		}
		// An exclusion that can match nothing is a mistake, and would leave the
		// tables that it meant to be maintained.
		if !excluded.overlaps(glob.pattern) {
			l.fault(node, fmt.Errorf("exclude: %s lies outside %s; write its whole path, or begin it with **/", text, glob.Text))
		}
		glob.excludes = append(glob.excludes, excluded)
	}
}

// anchoredTo gives a root to an exclusion that begins with **. It may name
// folders above the glob's root too, unless it would then cover the whole glob,
// as **/tmp/** would under /tmp.
func (p pattern) anchoredTo(glob *Glob) pattern {
	p.id = top(glob.id)
	p.spelling = top(glob.spelling)
	if p.covers(glob.id) || p.covers(glob.spelling) {
		p.id = glob.id
		p.spelling = glob.spelling
	}
	return p
}

// unique notes a fault if a thing, such as "the name events", has been given before.
func (l *loader) unique(at *yaml.Node, what string) {
	if earlier, repeated := l.given[what]; repeated {
		where := "in " + earlier.String()
		if earlier.file == l.path {
			where = fmt.Sprintf("on line %d", earlier.line)
		}
		l.fault(at, fmt.Errorf("%s was already given %s; keep one", what, where))
	}
	l.given[what] = l.placeOf(at)
}
