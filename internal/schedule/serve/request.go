package serve

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/maintainer/maintainer/internal/text/suggest"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	maxBodyBytes   = 16 * units.KiB
	maxReasonBytes = 1000

	defaultPause = "6h"
)

// parameters are those of a call. A route reads only those that it allows.
type parameters struct {
	table  string
	wait   bool
	force  bool
	period time.Duration
	reason string
}

// parseParameters rejects what it does not know, since a caller who misspells one would otherwise get another call than was meant.
func parseParameters(w http.ResponseWriter, r *http.Request, allowed []string) (p parameters, err error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	if err := r.ParseForm(); err != nil {
		return p, fmt.Errorf("the parameters cannot be read: %w", err)
	}
	// A type that cannot be read is no form either.
	bodyType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	// A form has been read by now. Any other body is measured, since one that comes in chunks states no length.
	// Some clients send an empty object by themselves.
	if unread, _ := io.Copy(io.Discard, r.Body); unread > int64(len("{}")) {
		return p, fmt.Errorf("give the parameters in the URL or as a form, and not as %s", cmp.Or(bodyType, "another body"))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Form)) {
		if !slices.Contains(allowed, name) {
			return p, fmt.Errorf("there is no parameter %q; %s", name, suggest.Among(name, allowed))
		}
		if len(r.Form[name]) > 1 {
			return p, fmt.Errorf("%s is given more than once; make a call for each", name)
		}
	}

	p.table = r.Form.Get("table")
	if p.table == "" {
		return p, fmt.Errorf("name the table, as in %s?table=orders", r.URL.Path)
	}
	p.wait, err = parseFlag(r, "wait")
	if err != nil {
		return p, err
	}
	p.force, err = parseFlag(r, "force")
	if err != nil {
		return p, err
	}
	p.period, err = units.ParseDuration(cmp.Or(r.Form.Get("for"), defaultPause))
	if err != nil || p.period == 0 {
		return p, fmt.Errorf("for: %q is not a duration above zero, such as 90m or 6h", r.Form.Get("for"))
	}
	p.reason = r.Form.Get("reason")
	if len(p.reason) > maxReasonBytes {
		return p, fmt.Errorf("reason: it is over the limit of %d bytes", maxReasonBytes)
	}
	return p, nil
}

func parseFlag(r *http.Request, name string) (bool, error) {
	if !r.Form.Has(name) {
		return false, nil
	}
	isSet, err := strconv.ParseBool(r.Form.Get(name))
	if err != nil {
		return false, fmt.Errorf("%s: %q is neither true nor false", name, r.Form.Get(name))
	}
	return isSet, nil
}
