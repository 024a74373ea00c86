package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/artifact"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/distribution"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/download"
)

type mirrorCommand struct {
	kubernetes, arches []string
	pins               infrav1.ContainerManager
	from               infrav1.Component
	docker             string
	runKubeadm         bool
	// trusted means that --run-kubeadm was given, so any kubeadm may run.
	trusted bool
	output  Output
}

// Mirror returns the command `mirror`.
func Mirror() *cobra.Command {
	var m mirrorCommand
	cmd := &cobra.Command{
		Use:   "mirror --kubernetes VERSION DIR",
		Short: "Fill a directory that an air-gapped site can serve",
		Long: `Fill a directory with the files that nodes need, and their checksum files.
Serve it at the root of any HTTP server, and set the KKCluster's component.host to that.

Each file is verified before it gets its name. What DIR has is not downloaded again.

The container images and system packages that a site also needs are listed, not downloaded.
Only kubeadm knows the images, so it is run if it has just come from its publisher, and is for
this machine's system and architecture. Otherwise the list lacks three tags, and says so.`,
		Example: `  keelson mirror --kubernetes v1.34.3 /srv/keelson
  keelson mirror --kubernetes v1.33.4,v1.34.3 --arch amd64,arm64 /srv/keelson
  keelson mirror --kubernetes v1.34.3 --from https://mirror.example.com /media/disk`,
		Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := m.checkFlags(cmd.Flags().Changed); err != nil {
				return err
			}
			m.trusted = cmd.Flags().Changed("run-kubeadm")
			if m.docker != "" {
				m.pins.Type, m.pins.Version = infrav1.DockerType, strings.TrimPrefix(m.docker, "default")
			}
			return m.run(cmd.Context(), args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&m.kubernetes, "kubernetes", nil, "The Kubernetes versions, such as v1.34.3, or v1.34.3+k3s1 for k3s")
	flags.StringSliceVar(&m.arches, "arch", []string{"amd64"}, "The hosts' architectures: amd64, arm64")
	flags.StringVar(&m.pins.Version, "containerd", "", "The containerManager.version, if your machines set one")
	flags.StringVar(&m.docker, "docker", "", "Take Docker and cri-dockerd in place of containerd: the containerManager.version, or default")
	flags.StringVar(&m.pins.CRIDockerdVersion, "cri-dockerd", "", "The containerManager.criDockerdVersion, if your machines set one")
	flags.StringVar(&m.pins.RuncVersion, "runc", "", "The containerManager.runcVersion, if your machines set one")
	flags.StringVar(&m.pins.CRICTLVersion, "crictl", "", "The containerManager.crictlVersion, if your machines set one")
	flags.StringVar(&m.pins.CNIPluginsVersion, "cni-plugins", "", "The containerManager.cniPluginsVersion, if your machines set one")
	flags.StringVar(&m.from.Host, "from", "", "Download from this mirror, as component.host does (default: the publishers)")
	flags.StringVar(&m.from.ZONE, "zone", "", "With cn, download from KubeKey's mirrors, as component.zone does")
	flags.BoolVar(&m.runKubeadm, "run-kubeadm", true, "Run kubeadm to list the images. Unless you give this flag, only one that has just come from its publisher is run")
	cmd.MarkFlagsMutuallyExclusive("from", "zone")
	cmd.MarkFlagsMutuallyExclusive("docker", "containerd")
	completeFlag(cmd, "arch", oneOf("amd64", "arm64"))
	completeFlag(cmd, "zone", oneOf("cn"))
	m.output.AddFlag(cmd)
	return cmd
}

// checkFlags refuses what the resolver would pass over, lest files come from another source than was meant.
func (m *mirrorCommand) checkFlags(given func(flag string) bool) error {
	switch {
	case len(m.kubernetes) == 0:
		return errors.New("name the versions, as in --kubernetes v1.34.3")
	case len(m.arches) == 0:
		return errors.New("--arch cannot be empty; use amd64, arm64 or both")
	case given("zone") && !strings.EqualFold(m.from.ZONE, "cn"):
		return fmt.Errorf("there is no zone %q; use cn, or leave --zone out", m.from.ZONE)
	case given("cri-dockerd") && !given("docker"):
		return errors.New("--cri-dockerd goes with Docker; add --docker default")
	case given("docker") && given("runc"):
		return errors.New("--runc goes with containerd, and Docker brings its own; leave it out")
	case !given("from"):
		return nil
	}
	from, err := download.ParseURL(m.from.Host)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if strings.Trim(from.Path, "/") != "" {
		return errors.New("--from cannot have a path: like component.host, it names a server that has the files at its root")
	}
	return nil
}

func (m *mirrorCommand) run(ctx context.Context, dir string, out, notes io.Writer) error {
	releases, files, err := m.wanted()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("%w; name a directory that you can write to", err)
	}
	s := stock{Directory: dir, Files: files}
	s.fill(ctx, notes)
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w; run the command again to get the rest", err)
	}
	for _, versions := range releases {
		s.Releases = append(s.Releases, m.needs(ctx, versions, files))
	}
	return errors.Join(show(out, m.output, s), s.failure())
}

// distribution is told by the suffix that releases of k3s have.
func (m *mirrorCommand) distribution(kubernetes string) distribution.Distribution {
	var k infrav1.KKCluster
	if strings.Contains(kubernetes, "+k3s") {
		k.Spec.Distribution = infrav1.K3S
	}
	return distribution.Of(&k)
}

// wanted lists each release and each file once. Nothing is downloaded unless all the flags make sense.
func (m *mirrorCommand) wanted() (releases []infrav1.ComponentVersions, files []stockFile, err error) {
	for _, kubernetes := range m.kubernetes {
		versions, err := m.distribution(kubernetes).Versions(kubernetes, m.pins, false)
		if err != nil {
			return nil, nil, errors.New(asFlags.Replace(err.Error()))
		}
		if !slices.Contains(releases, versions) {
			releases = append(releases, versions)
		}
		for _, arch := range m.arches {
			for _, id := range artifact.Needed(versions) {
				f, err := newStockFile(id, versions, strings.TrimSpace(arch), &m.from)
				if err != nil {
					return nil, nil, errors.New(asFlags.Replace(err.Error()))
				}
				if !slices.Contains(files, f) {
					files = append(files, f)
				}
			}
		}
	}
	return releases, files, nil
}

// asFlags puts our flags where an error names the fields that they stand for.
var asFlags = strings.NewReplacer(
	"the Machine's Kubernetes version", "--kubernetes",
	"containerManager.version", "--containerd or --docker",
	"containerManager.criDockerdVersion", "--cri-dockerd",
	"containerManager.runcVersion", "--runc",
	"containerManager.crictlVersion", "--crictl",
	"containerManager.cniPluginsVersion", "--cni-plugins",
	"component.host or the override", "--from",
)
