package jobfile_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/plugin"
)

type job = container.Job[plugin.Record]

func diffSettings(want, got job) string {
	want.Channels = max(want.Channels, 1)
	offset := func(zone *time.Location) (seconds *int) {
		if zone != nil {
			_, east := time.Date(2024, 1, 1, 0, 0, 0, 0, zone).Zone()
			seconds = &east
		}
		return seconds
	}
	return cmp.Diff(want, got, cmp.Transformer("offset", offset),
		cmpopts.IgnoreFields(job{}, "Name", "Reader", "Writer", "State.Key", "State.Fingerprint"))
}

func TestSettings(t *testing.T) {
	const eachChannel = `"core": {"transport": {"channel": {"speed": {"byte": 100, "record": 10}}}}`
	each := channel.Limits{RecordsPerSecond: 10, BytesPerSecond: 100}
	for name, c := range map[string]struct {
		setting, top string
		want         job
	}{
		"none":                      {"", "", job{}},
		"channels":                  {`"speed": {"channel": "3", "byte": -1}`, "", job{Channels: 3}},
		"a rate from one setting":   {`"speed": {"channel": 3, "record": 50}`, "", job{Channels: 3, Limits: channel.Limits{RecordsPerSecond: 50}}},
		"a rate for each channel":   {`"speed": {"channel": 3}`, eachChannel, job{Channels: 3, ChannelLimits: each}},
		"the smaller quotient wins": {`"speed": {"channel": 9, "byte": 799, "record": 80}`, eachChannel, job{Channels: 7, Limits: channel.Limits{RecordsPerSecond: 80, BytesPerSecond: 799}, ChannelLimits: each}},
		"a quotient below one":      {`"speed": {"byte": 5}`, eachChannel, job{Limits: channel.Limits{BytesPerSecond: 5}, ChannelLimits: each}},
		"both error limits":         {`"errorLimit": {"record": 10, "percentage": 0.1}`, "", job{ErrorLimit: container.ErrorLimit{Records: 10, Share: 0.1}}},
		"a share alone":             {`"errorLimit": {"percentage": 0.02}`, "", job{ErrorLimit: container.ErrorLimit{Share: 0.02}}},
		"no records, and a share":   {`"errorLimit": {"record": 0, "percentage": 0.02}`, "", job{}},
		"records, and no share":     {`"errorLimit": {"record": 10, "percentage": 0}`, "", job{}},
		"guards": {
			`"minRecords": 5, "timeout": "2h", "stallTimeout": "1m", "state": "C:/state", "stateMaxAge": "3h"`, "",
			job{MinRecords: 5, Timeout: 2 * time.Hour, StallTimeout: time.Minute, State: container.State{Store: state.Dir("C:/state"), MaxAge: 3 * time.Hour}},
		},
		"core": {
			"", `"core": {"transport": {"exchanger": {"bufferSize": 32}, "channel": {"capacity": 512, "byteCapacity": 9}}, "container": {
				"job": {"reportInterval": 500}, "taskGroup": {"channel": 2}, "task": {"failOver": {"maxRetryTimes": 0, "retryIntervalInMsec": 0}}}}`,
			job{
				Buffer: exchanger.Buffer{Size: 32, Capacity: 512, ByteCapacity: 9}, ProgressInterval: time.Second / 2, GroupChannels: 2,
				Retry: container.Retry{Attempts: 1, Delay: time.Millisecond},
			},
		},
		"formats": {
			"", `"common": {"column": {"timeZone": "GMT-03:30", "dateFormat": "dd.MM.yyyy", "extraFormats": "yyyyMM", "encoding": "utf-8"}}`,
			job{Formats: plugin.Formats{Zone: time.FixedZone("", -12600), Date: "dd.MM.yyyy", Extra: []string{"yyyyMM"}}},
		},
		"Addax's zone": {"", `"common": {"column": {"timeZone": "PRC"}}`, job{Formats: plugin.Formats{Zone: time.FixedZone("", 8*3600)}}},
	} {
		if diff := diffSettings(c.want, mustRead(t, jobfile.Loader{}, jobText("", c.setting, c.top))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestSiteCoreCountsOnlyWhereItWasChanged(t *testing.T) {
	loader := jobfile.Loader{Core: filepath.Join(t.TempDir(), "core.json")}
	err := os.WriteFile(loader.Core, []byte(`{
		"entry": {"jvm": "-Xmx1G"},
		"common": {"column": {"timeZone": "GMT+8", "datetimeFormat": "yyyy-MM-dd HH:mm:ss", "extraFormats": ["yyyyMMdd", "yyyyMM"]}},
		"core": {"transport": {"channel": {"class": "x", "capacity": 512, "speed": {"byte": -1, "record": 7}}, "exchanger": {"bufferSize": 64}}}
	}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	want := job{Buffer: exchanger.Buffer{Size: 64}, ChannelLimits: channel.Limits{RecordsPerSecond: 7}, Formats: plugin.Formats{Extra: []string{"yyyyMMdd", "yyyyMM"}}}
	if diff := diffSettings(want, mustRead(t, loader, jobText("", "", ""))); diff != "" {
		t.Error(diff)
	}

	want.Buffer.Size, want.Formats = 8, plugin.Formats{Zone: time.FixedZone("", 8*3600), Extra: []string{"yyyy", "yyyyMM"}}
	own := `"core": {"transport": {"exchanger": {"bufferSize": 8}}}, "common": {"column": {"timeZone": "GMT+8", "extraFormats": ["yyyy"]}}`
	if diff := diffSettings(want, mustRead(t, loader, jobText("", "", own))); diff != "" {
		t.Error(diff)
	}
}

func TestStateTellsTenantsAndEditsApartAndKnowsNoSecret(t *testing.T) {
	const base = `"url": "${env:DB}", "where": "t = '$tenant'", "password": "${pw}", "phrase": "${env:PHRASE}", "path": ["a", "b"], "set": {"x": 1, "y": 2}`
	identify := func(parameters, setting, top string, changes map[string]string) container.State {
		values := map[string]string{"DB": "postgres://u:one@db/a", "tenant": "a", "pw": "one", "PHRASE": "one", "n": "1"}
		maps.Copy(values, changes)
		return mustRead(t, jobfile.Loader{Vars: values, LookupEnv: environment(values)}, jobText(parameters, setting, top)).State
	}
	edit := func(from, to string) string { return strings.Replace(base, from, to, 1) }
	first := identify(base, "", "", nil)
	for name, c := range map[string]struct {
		state                    container.State
		sameKey, sameFingerprint bool
	}{
		"other secrets":     {identify(base, "", "", map[string]string{"DB": "postgres://u:t@w/o@db/a", "pw": "two", "PHRASE": "two"}), true, true},
		"other limits":      {identify(base+`, "fetchSize": $n, "note": "x"`, `"speed": {"channel": $n}, "errorLimit": {"record": 5}`, "", nil), true, true},
		"another spelling":  {identify(`"path": ["a", "b"], `+edit(`"path": ["a", "b"], `, "/* moved */"), "", "", nil), true, true},
		"another tenant":    {identify(base, "", "", map[string]string{"tenant": "b"}), false, false},
		"another database":  {identify(base, "", "", map[string]string{"DB": "postgres://u:one@db/b"}), false, false},
		"another condition": {identify(edit("t =", "u ="), "", "", nil), true, false},
		"a list reordered":  {identify(edit(`"a", "b"`, `"b", "a"`), "", "", nil), true, false},
		"columns reordered": {identify(edit(`"x": 1, "y": 2`, `"y": 2, "x": 1`), "", "", nil), true, false},
		"a column added":    {identify(edit(`"y": 2`, `"y": 2, "timeout": 1`), "", "", nil), true, false},
		"another zone":      {identify(base, "", `"common": {"column": {"timeZone": "UTC"}}`, nil), true, false},
	} {
		if (c.state.Key == first.Key) != c.sameKey || (c.state.Fingerprint == first.Fingerprint) != c.sameFingerprint {
			t.Errorf("%s: got %+v beside %+v", name, c.state, first)
		}
	}
}
