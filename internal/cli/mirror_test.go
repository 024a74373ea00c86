package cli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/artifact"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/download"
)

// standInSource serves any release. Each file is a script that names its path, and lists images as kubeadm would.
type standInSource struct {
	*httptest.Server
	requests atomic.Int32
	// Files whose paths end in damaged do not match their checksums.
	damaged atomic.Pointer[string]
}

func standInFile(urlPath string) string {
	return "#!/bin/sh\n# " + urlPath + "\necho \"example.com/kube-apiserver:$5\" example.com/pause:1\n"
}

func newSource(t *testing.T) *standInSource {
	s := &standInSource{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		list := func(file string) {
			fmt.Fprintf(w, "%x  %s\n", sha256.Sum256([]byte(standInFile(file))), path.Base(file))
		}
		file, _, isChecksum := strings.Cut(r.URL.Path, ".sha256")
		switch damaged := s.damaged.Load(); {
		case path.Base(file) == "runc":
			list(file + ".amd64")
			list(file + ".arm64")
		case isChecksum:
			list(file)
		case damaged != nil && strings.HasSuffix(file, *damaged):
			_, _ = io.WriteString(w, "damaged")
		default:
			_, _ = io.WriteString(w, standInFile(file))
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *standInSource) mirror(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	cmd := Mirror()
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{"--from", s.URL}, args...))
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func filesBelow(t *testing.T, dir string) (files []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, name)
		}
		return err
	}))
	return files
}

func TestAWorkerGetsEverythingFromAMirrorWithNoOverride(t *testing.T) {
	source, dir := newSource(t), filepath.Join(t.TempDir(), "new", "directory")
	args := []string{"--kubernetes", "v1.31.9,1.38.0", "--kubernetes", "1.31.9", "--arch", "amd64,arm64", dir}
	out, err := source.mirror(t, args...)
	require.NoError(t, err)
	// The two versions share containerd, runc and the CNI plugins, but not crictl.
	assert.Contains(t, out, "22 files downloaded, 0 already there")
	assert.Len(t, filesBelow(t, dir), 22+21, "runc has one checksum file for both architectures")

	site := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer site.Close()
	cache, err := download.NewCache(t.TempDir())
	require.NoError(t, err)
	for _, kubernetes := range []string{"v1.31.9", "v1.38.0"} {
		versions, err := artifact.Versions(kubernetes, infrav1.ContainerManager{})
		require.NoError(t, err)
		for _, arch := range []string{"amd64", "arm64"} {
			for _, id := range artifact.Changed(infrav1.ComponentVersions{}, versions) {
				from, err := artifact.Resolve(id, versions, arch, &infrav1.Component{Host: site.URL})
				require.NoError(t, err)
				file, err := cache.Fetch(t.Context(), from)
				require.NoError(t, err)
				content, err := os.ReadFile(file.Path)
				require.NoError(t, err)
				assert.Equal(t, standInFile(strings.TrimPrefix(from.URL, site.URL)), string(content))
			}
		}
	}

	source.requests.Store(0)
	out, err = source.mirror(t, args...)
	require.NoError(t, err)
	assert.Contains(t, out, "0 files downloaded, 22 already there")
	assert.Zero(t, source.requests.Load())
}

func TestAMirrorKeepsNothingUnverifiedAndMendsItself(t *testing.T) {
	source, dir := newSource(t), t.TempDir()
	bin := filepath.Join(dir, "kubernetes-release/release/v1.34.3/bin/linux/amd64")
	source.damaged.Store(new("/kubelet"))
	out, err := source.mirror(t, "--kubernetes", "v1.34.3", dir)
	require.ErrorContains(t, err, "1 of 7 files are missing")
	assert.Regexp(t, "FAILED  kubelet v1.34.3 for amd64: .* its SHA-256 is", out)
	assert.Equal(t, []string{"kubeadm", "kubeadm.sha256", "kubectl", "kubectl.sha256"}, filesBelow(t, bin))

	source.damaged.Store(nil)
	require.NoError(t, os.WriteFile(filepath.Join(bin, "kubectl"), []byte("cut sh"), 0o600))
	require.NoError(t, os.Remove(filepath.Join(bin, "kubeadm.sha256")))
	out, err = source.mirror(t, "--kubernetes", "v1.34.3", dir)
	require.NoError(t, err)
	assert.Contains(t, out, "2 files downloaded, 5 already there")
	assert.FileExists(t, filepath.Join(bin, "kubeadm.sha256"))
	info, err := os.Stat(filepath.Join(bin, "kubectl"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o644), info.Mode(), "a web server is another user")
}

func TestOnlyThisMachinesKubeadmIsAskedForImages(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("kubeadm runs on Linux")
	}
	source, dir := newSource(t), t.TempDir()
	release := func(args ...string) needs {
		out, err := source.mirror(t, append(args, "--kubernetes", "v1.31.9", "-o", "json", dir)...)
		require.NoError(t, err)
		var s stock
		require.NoError(t, json.Unmarshal([]byte(out), &s))
		require.Len(t, s.Releases, 1)
		return s.Releases[0]
	}
	unasked := release("--arch", runtime.GOARCH)
	asked := release("--arch", runtime.GOARCH, "--run-kubeadm")
	assert.Equal(t, []string{"example.com/kube-apiserver:v1.31.9", "example.com/pause:1"}, asked.Images)
	assert.Empty(t, asked.UntaggedImages)
	assert.Contains(t, asked.Programs, "conntrack")
	assert.Contains(t, asked.Packages, "chrony")

	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	for why, n := range map[string]needs{
		"no kubeadm was mirrored for this machine":      release("--arch", other),
		"this one has not just come from its publisher": unasked,
		"--run-kubeadm is off":                          release("--arch", runtime.GOARCH, "--run-kubeadm=false"),
	} {
		assert.Contains(t, n.Images, "registry.k8s.io/kube-proxy:v1.31.9")
		assert.Contains(t, n.String(), "registry.k8s.io/etcd\n  Only kubeadm knows the last three tags, and "+why)
	}
}

func TestOnlyThePublishersKubeadmRunsUnasked(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("kubeadm runs on Linux")
	}
	for name, c := range map[string]struct {
		from   infrav1.Component
		result stockResult
		runs   bool
	}{
		"the publisher's":   {result: stockDownloaded, runs: true},
		"the directory's":   {result: stockPresent},
		"a mirror's":        {from: infrav1.Component{Host: "https://mirror.example.com"}, result: stockDownloaded},
		"KubeKey's mirrors": {from: infrav1.Component{ZONE: "cn"}, result: stockDownloaded},
	} {
		m := mirrorCommand{kubernetes: []string{"v1.34.3"}, arches: []string{runtime.GOARCH}, from: c.from, runKubeadm: true}
		releases, files, err := m.wanted()
		require.NoError(t, err, name)
		for i := range files {
			files[i].Result, files[i].onDisk = c.result, files[i].Path
		}
		_, err = m.nativeKubeadm(releases[0], files)
		assert.Equal(t, c.runs, err == nil, "%s: %v", name, err)
	}
}

func TestMirrorRefusesBadFlagsBeforeItDownloads(t *testing.T) {
	source, dir := newSource(t), filepath.Join(t.TempDir(), "mirror")
	for want, args := range map[string][]string{
		"name the versions":                           nil,
		`--kubernetes is "1.34", which is not a full`: {"--kubernetes", "v1.33.4,1.34"},
		`architecture "x86_64" is not supported`:      {"--kubernetes", "v1.34.3", "--arch", "amd64,x86_64"},
		"raise --containerd or --docker to 2.1.3":     {"--kubernetes", "v1.34.3", "--containerd", "1.7.0"},
		"add --docker default":                        {"--kubernetes", "v1.34.3", "--cri-dockerd", "0.4.0"},
		"Docker brings its own":                       {"--kubernetes", "v1.34.3", "--docker", "default", "--runc", "v1.3.0"},
		"--from cannot have a path":                   {"--kubernetes", "v1.34.3", "--from", source.URL + "/files"},
		"--from: not a valid URL":                     {"--kubernetes", "v1.34.3", "--from", strings.TrimPrefix(source.URL, "http://")},
	} {
		_, err := source.mirror(t, append(args, dir)...)
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, source.requests.Load())
	assert.NoDirExists(t, dir)
}
