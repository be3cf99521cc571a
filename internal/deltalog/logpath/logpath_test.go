package logpath

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

func TestOurPathsAreSpeltAsDeltaRsRespellsThem(t *testing.T) {
	name := PartitionFolder("p", "!$&()+,;@ é:%|") + "/f.parquet"
	const want = "p=!$&()+,;@%20%C3%A9%253A%2525%7C/f.parquet"
	if uri := Encode(name); uri != want || Decode(uri) != name {
		t.Errorf("%q is spelt %q, want %q", name, uri, want)
	}
}

func TestAPathIsPlainWithoutEscapesSchemesAndSpecialFolders(t *testing.T) {
	notPlain := regexp.MustCompile(`[%:]|(^|/)[./]`)
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		uri := []byte("day=2024-01-01éabcdefghijklmnop")[:random.IntN(32)]
		for range min(random.IntN(5), len(uri)) {
			uri[random.IntN(len(uri))] = "////...%:\xaf\xae"[random.IntN(11)]
		}
		if IsPlain(uri) == notPlain.Match(uri) {
			t.Fatalf("%q is taken as plain: %t", uri, IsPlain(uri))
		}
	}
}
