package datepattern

import "time"

// Append appends t, as its own zone shows it.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	_, offset := t.Zone()
	if p.hasOffset && offset%60 != 0 {
		offset = 0 // no pattern can spell the offsets of local mean time
	}
	return p.AppendReading(dst, t.UTC().Add(time.Duration(offset)*time.Second), offset)
}

// Parse returns the point in time that text spells.
func (p *Pattern) Parse(text string) (time.Time, bool) {
	t, offset, ok := p.ParseReading(text)
	if offset != 0 {
		t = t.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset))
	}
	return t, ok
}
