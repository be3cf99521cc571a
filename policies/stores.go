package policies

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/maintainer/maintainer/storage"
)

// CommitMode is how commits exclude each other on S3.
type CommitMode string

// The commit modes. The zero value is none.
const (
	Conditional CommitMode = "conditional"
	DynamoDB    CommitMode = "dynamodb"
	Exclusive   CommitMode = "exclusive"
)

// Access says how to reach a store. It holds no secret.
type Access struct {
	Endpoint   string
	Region     string
	Profile    string
	Role       string
	Account    string
	Encryption string
	KMSKey     string
}

// accessKeys are those that only an entry of `stores` can hold.
var accessKeys = map[string]keyParser{
	"endpoint":   key(parseEndpoint, func(p *Policy) *string { return &p.Access.Endpoint }),
	"region":     key(anyText, func(p *Policy) *string { return &p.Access.Region }),
	"profile":    key(anyText, func(p *Policy) *string { return &p.Access.Profile }),
	"role":       key(anyText, func(p *Policy) *string { return &p.Access.Role }),
	"account":    key(anyText, func(p *Policy) *string { return &p.Access.Account }),
	"encryption": key(oneOf("AES256", "aws:kms"), func(p *Policy) *string { return &p.Access.Encryption }),
	"kms_key":    key(anyText, func(p *Policy) *string { return &p.Access.KMSKey }),
}

// storeKeys are the table's keys that an entry of `stores` can hold too.
var storeKeys = []string{"commit", "accept_writers", "dynamodb"}

func anyText(text string) (string, error) { return text, nil }

// parseEndpoint does not repeat a value that it rejects, which may hold a secret.
func parseEndpoint(text string) (string, error) {
	endpoint, err := url.Parse(text)
	switch {
	case err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "":
		return "", errors.New("write it as a URL, such as https://s3.example.com:9000")
	case endpoint.User != nil || endpoint.RawQuery != "":
		return "", errors.New("it must not hold credentials; they come from the cloud's usual chain")
	default:
		return text, nil
	}
}

// A store is the settings for the tables under a prefix.
type store struct {
	prefix   string // as identity gives it
	settings []setting
}

// schemes maps each spelling of an object store to one.
var schemes = map[string]string{"s3": "s3", "s3a": "s3", "abfs": "abfs", "abfss": "abfs", "az": "az", "gs": "gs"}

// identity is equal for two spellings of one location.
func identity(location string) string {
	if scheme, rest, _ := strings.Cut(location, "://"); schemes[strings.ToLower(scheme)] != "" {
		return schemes[strings.ToLower(scheme)] + "://" + strings.TrimRight(rest, "/")
	}
	disk, err := storage.Open(location)
	if err != nil {
		return location
	}
	local := strings.TrimPrefix(disk.Location(), "file://")
	if target, err := filepath.EvalSymlinks(local); err == nil {
		return target
	}
	return local
}

func checkLocation(location string) error {
	scheme, _, isURI := strings.Cut(location, "://")
	switch scheme = strings.ToLower(scheme); {
	case !isURI || scheme == "file":
		_, err := storage.Open(location)
		return err
	case schemes[scheme] == "":
		return fmt.Errorf("the scheme %s:// is unknown; use a path, or one of file, %s",
			scheme, strings.Join(slices.Sorted(maps.Keys(schemes)), ", "))
	case strings.Contains(location, "?"):
		return errors.New("a location must not hold a query or a token; credentials come from the cloud's usual chain")
	default:
		return nil
	}
}

// storeSettings returns those of every prefix of a location, the longest last.
func storeSettings(stores []store, location string) (settings []setting, found bool) {
	id := identity(location)
	for _, s := range stores {
		if id == s.prefix || strings.HasPrefix(id, strings.TrimSuffix(s.prefix, "/")+"/") {
			settings, found = append(settings, s.settings...), true
		}
	}
	return settings, found
}

// AccessTo says how to reach another location than the table's own, as a
// shallow clone needs, and whether the policy file has an entry for it.
func (s Settings) AccessTo(location string) (Access, bool) {
	settings, found := storeSettings(s.stores, location)
	return Settings{store: settings}.Stated().Access, found
}

func (l *loader) store(entry *yaml.Node) {
	var s store
	faults := len(l.faults)
	l.pairs(entry, "a store's entry, such as `- prefix: s3://lake`,", func(key, value *yaml.Node) {
		section, _, _ := strings.Cut(key.Value, ".")
		switch parse, isAccess := accessKeys[key.Value]; {
		case key.Value == "prefix":
			s.prefix, _ = l.text("prefix", value)
		case isAccess:
			l.value(&s.settings, key.Value, parse, value)
		case slices.Contains(storeKeys, section):
			l.setting(&s.settings, "", key, value)
		default:
			known := slices.Concat([]string{"prefix"}, storeKeys, slices.Sorted(maps.Keys(accessKeys)))
			l.fault(key, unknownAmong(key.Value, key.Value, known))
		}
	})
	if s.prefix == "" {
		if len(l.faults) == faults {
			l.fault(entry, errors.New("this store has no prefix"))
		}
		return
	}
	if err := checkLocation(s.prefix); err != nil {
		l.fault(entry, err)
		return
	}
	s.prefix = identity(s.prefix)
	l.unique(entry, "the prefix "+s.prefix)
	l.config.stores = append(l.config.stores, s)
	slices.SortStableFunc(l.config.stores, func(a, b store) int { return cmp.Compare(len(a.prefix), len(b.prefix)) })
}
