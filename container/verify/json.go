package verify

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-etl/sluice/plugin"
)

// A jsonHasher hashes what a JSON text means: not its spaces, its escapes, the spelling of
// its numbers or the order of its members. Of two members with one name the last counts,
// as in PostgreSQL's jsonb and in MySQL.
type jsonHasher struct {
	seed    maphash.Seed
	input   bytes.Buffer
	decoder jsontext.Decoder
	members []member // of the objects that are open
	buf     []byte
	failed  bool
}

type member struct{ name, value uint64 }

func (h *jsonHasher) hash(text []byte) (hash uint64, ok bool) {
	h.input.Reset()
	h.input.Write(text)
	h.decoder.Reset(&h.input, jsontext.AllowDuplicateNames(true))
	h.members, h.failed = h.members[:0], false
	hash = h.value()
	return hash, !h.failed && len(bytes.Trim(text[h.decoder.InputOffset():], " \t\r\n")) == 0
}

func (h *jsonHasher) value() uint64 {
	kind := h.decoder.PeekKind()
	switch kind {
	case '[':
		hash := uint64(kind)
		for h.skip(); h.more(']'); {
			hash = mix(hash + h.value())
		}
		return mix(hash)
	case '{':
		return h.object()
	}
	raw, err := h.decoder.ReadValue()
	text := []byte(raw)
	switch {
	case err != nil:
	case kind == '"':
		h.buf, err = jsontext.AppendUnquote(h.buf[:0], raw)
		text = h.buf
	case kind == '0':
		if number, ok := plugin.Parse(plugin.KindDecimal, raw); ok {
			h.buf = normalDecimal(number.Bytes()).AppendTo(h.buf[:0])
			text = h.buf
		}
	}
	h.failed = h.failed || err != nil
	return mix(maphash.Bytes(h.seed, text) + uint64(kind))
}

func (h *jsonHasher) object() uint64 {
	start := len(h.members)
	for h.skip(); h.more('}'); {
		m := member{h.value(), h.value()}
		h.members = append(h.members, m)
	}
	members := h.members[start:]
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.name, b.name) })
	hash := uint64('{')
	for i, m := range members {
		if i+1 == len(members) || members[i+1].name != m.name {
			hash = mix(mix(hash+m.name) + m.value)
		}
	}
	h.members = h.members[:start]
	return mix(hash)
}

func (h *jsonHasher) skip() {
	_, err := h.decoder.ReadToken()
	h.failed = h.failed || err != nil
}

// more reports whether an array or object goes on, and otherwise moves past its end.
func (h *jsonHasher) more(end jsontext.Kind) bool {
	if !h.failed && h.decoder.PeekKind() == end {
		h.skip()
		return false
	}
	return !h.failed
}
