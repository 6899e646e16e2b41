package verify

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"testing"
)

// FuzzJSON checks that a text hashes as it does after another library has respelt it.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"b": [1e2, "\u00e9<", {}], "a": null, "a": -0.50}`))
	f.Add([]byte(`[1,]`))
	h := jsonHasher{seed: maphash.MakeSeed()}
	f.Fuzz(func(t *testing.T, text []byte) {
		hash, ok := h.hash(text)
		if !ok {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var value any
		if err := decoder.Decode(&value); err != nil || !json.Valid(text) {
			t.Fatalf("%q was taken for JSON: %v", text, err)
		}
		respelt, _ := json.MarshalIndent(value, "", " ")
		if again, ok := h.hash(respelt); !ok || again != hash {
			t.Fatalf("%q and %q hash differently", text, respelt)
		}
	})
}
