// Package hashed has collections for the hashes of millions of files. At that
// size the time goes into missing the processor's cache, which they do less often than Go's own.
package hashed

import (
	"iter"
	"math/bits"
)

// A Key is a hash, or begins with one.
type Key interface {
	comparable

	// Hash returns bits that are all as good as random.
	Hash() uint64
}

// Uint64 is a Key that is all hash.
type Uint64 uint64

// Hash implements Key.
func (k Uint64) Hash() uint64 { return uint64(k) }

const (
	minSlots       = 16
	maxFullPercent = 80
)

// A Map is a hash table with open addressing. Its zero value is ready.
type Map[K Key, V any] struct {
	slots []slot[K, V]
	count int

	// A slot with the zero key is free, so that key's value is kept apart.
	ofZeroKey *V

	// sieve, unless nil, has a bit set for each key. It is a small part of the slots' size, and so stays in the cache.
	sieve []uint64
}

// The value comes first, since one of no size would be padded at the end.
type slot[K Key, V any] struct {
	value V
	key   K
}

// Len is the number of keys.
func (m *Map[K, V]) Len() int { return m.count }

// Find returns a key's value, or nil. The pointer is valid until the next Add.
func (m *Map[K, V]) Find(key K) *V {
	var zero K
	if key == zero {
		return m.ofZeroKey
	}
	if len(m.slots) == 0 || m.isRuledOut(key) {
		return nil
	}
	if s := m.slotFor(key); s.key == key {
		return &s.value
	}
	return nil
}

// Add is Find, but gives a key that is new the zero value.
func (m *Map[K, V]) Add(key K) (value *V, isNew bool) {
	m.sieve = nil
	var zero K
	if key == zero {
		isNew = m.ofZeroKey == nil
		if isNew {
			m.ofZeroKey = new(V)
			m.count++
		}
		return m.ofZeroKey, isNew
	}
	if m.count*100 >= len(m.slots)*maxFullPercent {
		m.grow()
	}
	s := m.slotFor(key)
	isNew = s.key == zero
	if isNew {
		s.key = key
		m.count++
	}
	return &s.value, isNew
}

// Prefetch brings the keys' slots into the cache. Go has no instruction for that, but a
// loop of loads alone waits for many at once. The result only keeps the loop from being dropped.
//
//go:noinline
func (m *Map[K, V]) Prefetch(keys []K) (last K) {
	if len(m.slots) == 0 {
		return last
	}
	var loaded [2]K
	for i, key := range keys {
		if !m.isRuledOut(key) {
			loaded[i%len(loaded)] = m.slots[m.home(key)].key
		}
	}
	return loaded[len(keys)%len(loaded)]
}

// ExpectMisses makes it quicker to look for keys that are not there, until the next Add.
func (m *Map[K, V]) ExpectMisses() {
	const keysPerWord = 8
	m.sieve = make([]uint64, 1+m.count/keysPerWord)
	var zero K
	for i := range m.slots {
		if key := m.slots[i].key; key != zero {
			word, bit := m.sieveBit(key.Hash())
			m.sieve[word] |= bit
		}
	}
}

func (m *Map[K, V]) sieveBit(hash uint64) (word, bit uint64) {
	word, _ = bits.Mul64(hash, uint64(len(m.sieve)))
	return word, 1 << (hash % 64)
}

func (m *Map[K, V]) isRuledOut(key K) bool {
	if m.sieve == nil {
		return false
	}
	word, bit := m.sieveBit(key.Hash())
	return m.sieve[word]&bit == 0
}

// Values gives the values in no particular order.
func (m *Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		var zero K
		for _, s := range m.slots {
			if s.key != zero && !yield(s.value) {
				return
			}
		}
		if m.ofZeroKey != nil {
			yield(*m.ofZeroKey)
		}
	}
}

// home is where the search for a key starts. It rises with the hash, so growing goes through memory in order.
func (m *Map[K, V]) home(key K) int {
	index, _ := bits.Mul64(key.Hash(), uint64(len(m.slots)))
	return int(index)
}

// slotFor returns the key's slot, or else the free one that it would take.
func (m *Map[K, V]) slotFor(key K) *slot[K, V] {
	var zero K
	at := m.home(key)
	for m.slots[at].key != key && m.slots[at].key != zero {
		at = (at + 1) & (len(m.slots) - 1)
	}
	return &m.slots[at]
}

func (m *Map[K, V]) grow() {
	var zero K
	old := m.slots
	m.slots = make([]slot[K, V], max(2*len(old), minSlots))
	for _, s := range old {
		if s.key != zero {
			*m.slotFor(s.key) = s
		}
	}
}
