package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/artifact"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/host"
)

const (
	imageRepository = "registry.k8s.io/"
	kubeadmLimit    = time.Minute
)

// needs is what a release of Kubernetes takes beside the mirror's files.
type needs struct {
	Kubernetes string   `json:"kubernetes"`
	Images     []string `json:"images"`
	// ImageList is where the publisher lists them instead.
	ImageList string `json:"imageList,omitempty"`
	// UntaggedImages are those whose tags only kubeadm knows, if it was not asked. WhyUntagged says why not.
	UntaggedImages []string `json:"untaggedImages,omitempty"`
	WhyUntagged    string   `json:"whyUntagged,omitempty"`
	// Programs must be on a host. Packages are what repository.iso none installs by default.
	Programs []string `json:"programs"`
	Packages []string `json:"packages"`
}

func (m *mirrorCommand) needs(ctx context.Context, versions infrav1.ComponentVersions, files []stockFile) needs {
	packages := host.DefaultPackages(semver.MustParse(strings.TrimPrefix(versions.Kubernetes, "v")))
	n := needs{Kubernetes: versions.Kubernetes, Programs: packages.Needed, Packages: append(packages.Install, packages.TimeDaemon)}
	if versions.K3s != "" {
		n.Kubernetes, n.ImageList = versions.K3s, "https://github.com/k3s-io/k3s/releases/download/"+versions.K3s+"/k3s-images.txt"
		return n
	}

	kubeadm, err := m.nativeKubeadm(versions, files)
	if err == nil {
		n.Images, err = askKubeadm(ctx, kubeadm, versions.Kubernetes)
	}
	if err != nil {
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
			// A tag cannot hold a plus.
			n.Images = append(n.Images, imageRepository+name+":"+strings.ReplaceAll(versions.Kubernetes, "+", "_"))
		}
		n.UntaggedImages = []string{imageRepository + "coredns/coredns", imageRepository + "pause", imageRepository + "etcd"}
		n.WhyUntagged = oneLine(err.Error())
	}
	return n
}

// nativeKubeadm finds the verified kubeadm that this machine may run.
func (m *mirrorCommand) nativeKubeadm(versions infrav1.ComponentVersions, files []stockFile) (string, error) {
	if !m.runKubeadm {
		return "", errors.New("--run-kubeadm is off")
	}
	place, err := artifact.Place(artifact.Kubeadm, versions, runtime.GOARCH)
	i := slices.IndexFunc(files, func(f stockFile) bool { return f.place == place && f.onDisk != "" })
	if err != nil || i < 0 || runtime.GOOS != "linux" {
		return "", fmt.Errorf("no kubeadm was mirrored for this machine, which is %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	// Another source, or the directory itself, supplies its own checksum, and this machine may hold every cluster's credentials.
	if fromPublisher := files[i].Result == stockDownloaded && m.from.Host == "" && m.from.ZONE == ""; !fromPublisher && !m.trusted {
		return "", errors.New("this one has not just come from its publisher; add --run-kubeadm if you trust it")
	}
	return files[i].onDisk, nil
}

// askKubeadm runs a copy, since the mirror's files are not executable and its disk may forbid that.
func askKubeadm(ctx context.Context, kubeadm, version string) ([]string, error) {
	program, err := os.ReadFile(kubeadm)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "keelson-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	kubeadm = filepath.Join(dir, "kubeadm")
	if err := os.WriteFile(kubeadm, program, 0o700); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, kubeadmLimit)
	defer cancel()
	// Given a full version, kubeadm asks no server.
	cmd := exec.CommandContext(ctx, kubeadm, "config", "images", "list", "--kubernetes-version", version)
	var complaint strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{}, &complaint
	listed, err := cmd.Output()
	if err != nil {
		return nil, errors.New(join(": ", "kubeadm failed", err.Error(), complaint.String()))
	}
	images := strings.Fields(Plain(string(listed)))
	if len(images) == 0 {
		return nil, errors.New("kubeadm listed none")
	}
	return images, nil
}

func (n needs) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Kubernetes %s also needs:\n", n.Kubernetes)
	switch {
	case n.ImageList != "":
		text.WriteString("  The images in " + n.ImageList + "\n")
	case n.WhyUntagged == "":
		text.WriteString("  Images, as its kubeadm lists them for a default configuration:\n")
	default:
		text.WriteString("  Images, going by kubeadm's usual names:\n")
	}
	for _, image := range slices.Concat(n.Images, n.UntaggedImages) {
		fmt.Fprintf(&text, "    %s\n", image)
	}
	if n.WhyUntagged != "" {
		fmt.Fprintf(&text, "  Only kubeadm knows the last three tags, and %s.\n", n.WhyUntagged)
		fmt.Fprintf(&text, "  Ask it on a host: kubeadm config images list --kubernetes-version %s\n", n.Kubernetes)
	}
	fmt.Fprintf(&text, "  Programs on each host: %s\n", strings.Join(n.Programs, ", "))
	fmt.Fprintf(&text, "  Packages in the hosts' apt sources, if repository.iso is none and lists none: %s\n", strings.Join(n.Packages, ", "))
	return text.String()
}
