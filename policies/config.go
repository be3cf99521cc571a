package policies

import (
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/prices"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/webhook"
)

// A Config is a policy file, or a folder of them. Its zero value gives every table the defaults.
type Config struct {
	// Tables are those that are listed by their path. Globs find more.
	Tables []Table

	Limits Limits

	// AuditPath is "" where no audit records are kept.
	AuditPath string

	// Queries are the files and folders of queries that tables are clustered by.
	Queries []string

	// Hash is the SHA-256 of the files' contents, one after the other, in hex.
	Hash string

	// These are for this module's own use, and no part of its promised interface.
	Prices prices.List
	Hooks  []webhook.Hook

	catalogs []catalog.Config
	stores   []store
	globs    []*entry

	// These are the entries of tables in catalogs: the globs, and the others by their catalog and name.
	nameGlobs []*entry
	byName    map[string]*entry

	// entries are all the items of `tables`, in the order of the files.
	entries []*entry

	// defaults hold for the tables of every file.
	defaults []setting

	// listed maps a location's identity to its place in Tables.
	listed map[string]int
}

// Limits hold for all tables together. Zero stands for none, or for the default.
type Limits struct {
	MemoryBytes  int64
	TablesAtOnce int
	RunTime      time.Duration
	RewriteBytes int64
	SpillDir     string
}

// With returns the limits with one key overridden, as by a flag.
func (l Limits) With(key, value string) (Limits, error) {
	k, known := lakeKeys.find(key)
	if !known {
		return l, invalid.Mark(lakeKeys.unknown(key))
	}
	apply, err := k.parse(value)
	config := Config{Limits: l}
	apply(&config)
	return config.Limits, invalid.Mark(err)
}

// A Table is a table's location and its settings.
type Table struct {
	// Name is "" unless the policy gives one.
	Name     string
	Location string
	Settings Settings

	// Entry says which entry of the policy is the strongest for it, if any.
	Entry string

	// Found means that only a glob names it.
	Found bool

	// These are for this module's own use, and no part of its promised interface.
	// Names are all that catalogs have for the table. Binding is the one that it goes by, or nil.
	Names   []catalog.Binding
	Binding *catalog.Binding
	Outage  catalog.Outage

	id      string
	entries []*entry
}

// HasEntriesOf reports whether every entry that matches the other table matches
// this one. Two paths to one table, as through a link, may match different globs.
func (t Table) HasEntriesOf(other Table) bool {
	return !slices.ContainsFunc(other.entries, func(e *entry) bool { return !slices.Contains(t.entries, e) })
}

// ID is equal for all spellings of the table's location.
func (t Table) ID() string {
	if t.id == "" {
		return address.Identity(t.Location)
	}
	return t.id
}

// Globs returns the patterns by which further tables are found, weakest first.
func (c *Config) Globs() []*Glob {
	var globs []*Glob
	for _, e := range c.globs {
		globs = append(globs, e.glob)
	}
	return globs
}

// SettingsOf returns the settings of a table that only this glob finds.
func (c *Config) SettingsOf(glob *Glob) Settings {
	i := slices.IndexFunc(c.globs, func(e *entry) bool { return e.glob == glob })
	return c.join(glob.id, glob.root, []*entry{c.globs[i]}).Settings
}

// CheckEntries calls check for each entry of the policy, and reports its errors
// as Load does. For a glob, it is given a table such as the glob would find.
func (c *Config) CheckEntries(check func(Table) error) error {
	found := new(faults)
	for _, e := range c.entries {
		if err := check(c.exampleOf(e)); err != nil {
			found.add(e.place.fault(err))
		}
	}
	return invalid.Mark(found.join())
}

func (c *Config) exampleOf(e *entry) Table {
	if e.written != nil {
		return c.join("", "", []*entry{e})
	}
	if e.glob == nil {
		return c.At(e.location)
	}
	// A wider glob matches this one's own text, as lake/** matches lake/raw/*.
	tail := "/" + strings.Join(e.glob.parts, "/")
	entries := slices.DeleteFunc(slices.Clone(c.globs), func(other *entry) bool {
		return other != e && !other.glob.holds(e.glob.id+tail, e.glob.spelling+tail)
	})
	return c.join(e.glob.id+tail, e.glob.root+tail, entries)
}

// Find returns the listed table with this name or location, or else that
// location with the settings of the globs that match it, and the defaults.
func (c *Config) Find(table string) Table {
	if i := slices.IndexFunc(c.Tables, func(t Table) bool { return t.Name == table && table != "" }); i >= 0 {
		return c.Tables[i]
	}
	return c.At(table)
}

// At is Find for a location alone.
func (c *Config) At(location string) Table {
	id := address.Identity(location)
	if i, listed := c.listed[id]; listed {
		return c.Tables[i]
	}
	return c.join(id, location, c.matching(id, location))
}

func (c *Config) matching(id, location string) []*entry {
	spelt := address.Spelling(location)
	return slices.DeleteFunc(slices.Clone(c.globs), func(e *entry) bool { return !e.glob.holds(id, spelt) })
}

// join lays entries over each other, key by key.
func (c *Config) join(id, location string, entries []*entry) Table {
	table := Table{id: id, entries: entries, Location: location}
	settings := Settings{stores: c.stores, catalogs: c.catalogs, defaults: slices.Clip(c.defaults)}
	settings.store, _ = storeSettings(c.stores, location)
	for _, e := range entries {
		settings.defaults = append(settings.defaults, e.defaults...)
		settings.own = append(settings.own, e.settings...)
		table.Name = e.name
		table.Entry = e.describe()
		table.Found = e.isGlob()
	}
	table.Settings = settings
	return table
}

// register takes in the files that were read. Among several files, defaults that
// stand beside tables are for those alone, so that one team's file cannot change
// another's tables.
func (c *Config) register(files []*loader, faults *faults) {
	var entries []*entry
	for _, file := range files {
		entries = append(entries, file.entries...)
		if len(files) == 1 || len(file.entries) == 0 {
			c.defaults = append(c.defaults, file.defaults...)
			continue
		}
		for _, e := range file.entries {
			e.defaults = file.defaults
		}
	}
	c.entries = entries
	c.globs = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.glob == nil })
	c.listed = map[string]int{}
	c.byName = map[string]*entry{}
	for i, e := range entries {
		e.index = i
		var settings Settings
		switch {
		case e.written != nil:
			if err := c.readName(e); err != nil {
				faults.add(e.place.fault(err))
			}
			settings = c.exampleOf(e).Settings
		case e.glob != nil:
			settings = c.SettingsOf(e.glob)
		default:
			settings = c.list(e).Settings
		}
		if _, err := settings.Publishing(); err != nil {
			faults.add(e.place.fault(err))
		}
		if err := settings.Stated().contradiction(); err != nil {
			faults.add(e.place.fault(err))
		}
	}
}

// list adds the table of an entry that is no glob.
func (c *Config) list(e *entry) Table {
	id := address.Identity(e.location)
	entries := append(c.matching(id, e.location), e)
	table := c.join(id, e.location, entries)
	c.listed[id] = len(c.Tables)
	c.Tables = append(c.Tables, table)
	return table
}
