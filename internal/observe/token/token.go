// Package token checks the secrets that requests to serve must show.
package token

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
)

// A File holds a token. It is read for each request, so that a rotated one takes effect. The zero value is none.
type File string

// Read returns the token, which is never empty.
func (f File) Read() (string, error) {
	raw, err := os.ReadFile(string(f))
	if err != nil {
		return "", err
	}
	// Editors add a line's end, and some a byte-order mark.
	text := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
	isUnfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if text == "" || strings.ContainsFunc(text, isUnfit) {
		return "", fmt.Errorf("%s must hold one token in ASCII, with no spaces; make one with `openssl rand -hex 32`", f)
	}
	return text, nil
}

// Matches takes the same time whatever is shown. A file that cannot be read matches nothing.
func (f File) Matches(shown string) bool {
	if f == "" {
		return false
	}
	wanted, err := f.Read()
	if err != nil {
		slog.Error("the token cannot be read, so no request is let in", "error", err.Error())
		return false
	}
	// Hashes have one length, so that not even the token's is given away.
	wantedSum := sha256.Sum256([]byte(wanted))
	shownSum := sha256.Sum256([]byte(shown))
	return subtle.ConstantTimeCompare(wantedSum[:], shownSum[:]) == 1
}

// Bearer is the token in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	scheme, shown, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(shown)
}

// GuardPages lets in only those who show one of the tokens, as a bearer or as a browser's password.
// The probes stay open, since the kubelet has no token. So does everything if there is no token for the pages.
func GuardPages(pages http.Handler, forPages, forCalls File) http.Handler {
	if forPages == "" {
		return pages
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shown := Bearer(r)
		if _, password, isBasic := r.BasicAuth(); isBasic {
			shown = password
		}
		isProbe := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
		if isProbe || forPages.Matches(shown) || forCalls.Matches(shown) {
			pages.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="maintainer"`)
		http.Error(w, "give the token as the password, with any user name, or as Authorization: Bearer", http.StatusUnauthorized)
	})
}
