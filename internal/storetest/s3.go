package storetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// S3 starts a server in this process, with one empty bucket, and sets dummy keys
// and a region in the environment. Its requests go through wrap, unless that is nil.
func S3(t testing.TB, wrap func(http.Handler) http.Handler) (endpoint, bucket string) {
	t.Helper()
	DummyAWS(t)
	backend := s3mem.New()
	if err := backend.CreateBucket("lake"); err != nil {
		t.Fatal(err)
	}
	return serve(t, wrapped(clampSuffixRanges(backend, gofakes3.New(backend).Server()), wrap)), "lake"
}

// clampSuffixRanges answers a suffix longer than the object as S3 does, with
// all of it. gofakes3 refuses it.
func clampSuffixRanges(backend gofakes3.Backend, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var length int64
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=-%d", &length); err == nil {
			bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
			if found, err := backend.HeadObject(bucket, key); err == nil && found.Size < length {
				r.Header.Set("Range", "bytes=0-")
			}
		}
		next.ServeHTTP(w, r)
	})
}

// The dummy keys, which the real test servers are started with too.
const (
	AccessKey = "dummy-access"
	SecretKey = "dummy-secret-key"
)

// DummyAWS replaces whatever AWS settings the machine has with dummy keys.
func DummyAWS(t testing.TB) {
	clearVariables(t, "AWS_")
	none := filepath.Join(t.TempDir(), "none")
	t.Setenv("AWS_CONFIG_FILE", none)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", none)
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", SecretKey)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func clearVariables(t testing.TB, prefix string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix) {
			t.Setenv(name, "") // restores it later
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func wrapped(handler http.Handler, wrap func(http.Handler) http.Handler) http.Handler {
	if wrap == nil {
		return handler
	}
	return wrap(handler)
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
