package policies

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/maintainer/maintainer/internal/units"
)

const maxFileBytes = 4 * units.MiB

// A Config is a policy file. Its zero value gives every table the defaults.
type Config struct {
	Tables      []Table
	MemoryBytes int64  // or 0
	SpillDir    string // or ""

	stores   []store
	defaults []setting
}

// A Table is a table's location and its settings.
type Table struct {
	Name     string // or ""
	Location string
	Settings Settings
}

// Load reads a policy file in YAML or JSON. It reports every fault at once,
// each with its line, as an ErrInvalid.
func Load(path string) (*Config, error) {
	root, err := readDocument(path)
	if err != nil {
		return nil, Invalid(fmt.Errorf("policy file %s: %w", path, err))
	}
	l := loader{path: path, config: new(Config)}
	l.top(root)
	for i, table := range l.config.Tables {
		l.config.Tables[i] = l.config.complete(table)
	}
	return l.config, Invalid(errors.Join(l.faults...))
}

func readDocument(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is over the limit of %s", units.Size(maxFileBytes))
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty; it needs at least `version: 1` and a list of `tables`")
	} else if err != nil {
		return nil, withLikelyCause(err, data)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		return nil, errors.New("it holds more than one YAML document; remove the --- between them")
	}
	return document.Content[0], nil
}

// withLikelyCause names what pasting leaves behind, which the parser's errors do not.
func withLikelyCause(err error, data []byte) error {
	for i, line := range strings.Split(string(data), "\n") {
		switch line = strings.TrimLeft(line, " "); {
		case strings.HasPrefix(line, "\t"):
			return fmt.Errorf("%w; line %d is indented with a tab, and YAML needs spaces", err, i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Errorf("%w; line %d holds a no-break space, so retype its spaces", err, i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w; line %d is a Markdown fence, so remove it", err, i+1)
		}
	}
	return err
}

// Find returns the registered table with this name or location, or else that
// location with the file's defaults.
func (c *Config) Find(table string) Table {
	if i := slices.IndexFunc(c.Tables, func(t Table) bool { return t.Name == table && table != "" }); i >= 0 {
		return c.Tables[i]
	}
	wanted := identity(table)
	if i := slices.IndexFunc(c.Tables, func(t Table) bool { return identity(t.Location) == wanted }); i >= 0 {
		return c.Tables[i]
	}
	return c.complete(Table{Location: table})
}

// complete puts the file's weaker settings under a table's own.
func (c *Config) complete(t Table) Table {
	t.Settings.stores, t.Settings.defaults = c.stores, c.defaults
	t.Settings.store, _ = storeSettings(c.stores, t.Location)
	return t
}
