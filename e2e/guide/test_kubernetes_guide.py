"""Runs the commands of "From nothing to a cross-zone call" in docs/kubernetes.md, as they are written.

It needs the acceptance suite's `meshlab`, which gives real API servers and runs their pods as processes in network
namespaces. So `.ci/run` runs it, through that suite's `run`.
"""

import os
import re
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from meshlab import eventually
from meshlab.cluster import Cluster, balancer_address
from meshlab.hosts import Network, tool
from meshlab.postgres import Postgres

PROJECT = Path(__file__).parents[2]


def steps():
    """The section's blocks of shell."""
    page = (PROJECT / "docs/kubernetes.md").read_text()
    section = page.split("\n## From nothing to a cross-zone call\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


class Relay(socketserver.ThreadingTCPServer):
    """Passes each connection to `address` on to what `connect` opens."""

    daemon_threads = True

    def __init__(self, address, connect):
        self.connect = connect
        super().__init__(address, None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, client_address):
        def copy(source, sink):
            with suppress(OSError):
                while data := source.recv(65536):
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        with self.connect() as upstream:
            threading.Thread(target=copy, args=(request, upstream), daemon=True).start()
            copy(upstream, request)

    def kill(self):
        self.shutdown()
        self.server_close()


def database(lab, network):
    postgres = lab.own(Postgres(lab.home("postgres")))
    postgres.argv += ["-h", f"127.0.0.1,{network.gateway}"]
    with (postgres.home / "data/pg_hba.conf").open("a") as rules:
        rules.write("host all all samenet scram-sha-256\n")
    postgres.start()
    postgres.sql("alter role mesh password 'open sesame'")
    postgres.sql("create database ursa")
    given = {"HOST": network.gateway, "PORT": postgres.port, "NAME": "ursa", "USER": "mesh", "PASSWORD": "open sesame"}
    return {f"DB_{name}": str(value) for name, value in given.items()}


def kubeconfig(clusters):
    merged = {"apiVersion": "v1", "kind": "Config", "contexts": [], "clusters": [], "users": []}
    for name, cluster in clusters.items():
        own = yaml.safe_load((cluster.home / "kubeconfig").read_text())
        merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        for section in "clusters", "users":
            merged[section].append(own[section][0] | {"name": name})
    return yaml.safe_dump(merged)


def port_forward(cluster):
    """What `kubectl port-forward` does through a kubelet: the pod is called from its own loopback."""
    (pod,) = cluster.pods_in("kuma-system")
    with pod.host.inside():
        return socket.create_connection(("127.0.0.1", 5681))


def zone_sync(cluster):
    return socket.create_connection((balancer_address(cluster.services["ursa-global-zone-sync.kuma-system"]), 5685))


def run(script, env, log):
    """Runs a script, and then ends what it left in the background."""
    with log.open("w") as sink:
        shell = subprocess.Popen(
            ["bash", "-euc", script], cwd=PROJECT, env=env, stdout=sink, stderr=sink, start_new_session=True
        )
    try:
        assert shell.wait() == 0, [path.read_text() for path in log.parent.rglob("*.log")]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.timeout(900)
@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_the_guide_ends_in_a_cross_zone_call(lab):
    network, home = lab.own(Network()), lab.home("operator")
    clusters = {name: Cluster(lab, network, name) for name in ("global", "east")}
    home.mkdir()
    (home / "kubeconfig").write_text(kubeconfig(clusters))
    # An address that both the pods and this process reach stands for global's name.
    global_host = network.local_address()
    lab.own(Relay((global_host, 5685), lambda: zone_sync(clusters["global"])))
    lab.own(Relay(("127.0.0.1", 5681), lambda: port_forward(clusters["global"])))

    blanks, *commands = steps()
    filled = {"REGISTRY": "images.test/ursa", "GLOBAL_HOST": global_host, "SERVER_IMAGE": "echo"}
    filled |= database(lab, network)
    assert set(re.findall(r"(\w+)=", blanks)) == filled.keys()
    script = "".join(block for block in commands if "port-forward" not in block)
    programs = [os.environ["MESH_CTL"], os.environ["MESH_ENVOY"], tool("helm"), tool("kubectl")]
    path = os.pathsep.join([*(str(Path(program).parent) for program in programs), os.environ["PATH"]])
    env = filled | {"PATH": path, "HOME": str(home), "TMPDIR": str(home), "KUBECONFIG": str(home / "kubeconfig")}
    run(script, env, home / "guide.log")

    (backend,) = clusters["east"].pods_in("shop")
    eventually(lambda: [request["path"] for request in backend.apps[0].seen] == ["/"])
    (hub,) = clusters["global"].pods_in("kuma-system")
    anonymous = ["curl", "--silent", "--request", "DELETE", "http://localhost:5681/meshes/default"]
    assert re.search(r'"status": ?40[13]', hub.host.run(*anonymous).stdout)
