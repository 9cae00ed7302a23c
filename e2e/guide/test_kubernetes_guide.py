"""Runs the commands of "From nothing to a cross-zone call" in docs/kubernetes.md, as they are written.

It needs the acceptance suite's `meshlab`, which gives real API servers and runs their pods as processes in network
namespaces. So `.ci/run` runs it, through that suite's `run`.
"""

import os
import re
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
GLOBAL_HOST = "global.test"


def steps():
    """The section's blocks of shell."""
    page = (PROJECT / "docs/kubernetes.md").read_text()
    section = page.split("\n## From nothing to a cross-zone call\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


class PortForward(socketserver.ThreadingTCPServer):
    """What `kubectl port-forward` does through a kubelet: the pod is called from its own loopback."""

    daemon_threads = True

    def __init__(self, cluster, port):
        self.cluster, self.port = cluster, port
        super().__init__(("127.0.0.1", port), None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, client_address):
        def copy(source, sink):
            with suppress(OSError):
                while data := source.recv(65536):
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        (pod,) = self.cluster.pods_in("kuma-system")
        with pod.host.inside():
            upstream = socket.create_connection(("127.0.0.1", self.port))
        with upstream:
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


def point_name_at_global(clusters):
    def address():
        service = clusters["global"].services.get("ursa-global-zone-sync.kuma-system")
        return service and balancer_address(service)

    for server in (cluster.dns for cluster in clusters.values()):
        server.lookup = lambda name, own=server.lookup: address() if name == GLOBAL_HOST else own(name)


@pytest.mark.timeout(900)
@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_the_guide_ends_in_a_cross_zone_call(lab):
    network, home = lab.own(Network()), lab.home("operator")
    clusters = {name: Cluster(lab, network, name) for name in ("global", "east", "west")}
    home.mkdir()
    (home / "kubeconfig").write_text(kubeconfig(clusters))
    point_name_at_global(clusters)
    lab.own(PortForward(clusters["global"], 5681))

    blanks, *commands = steps()
    filled = {"REGISTRY": "images.test/ursa", "GLOBAL_HOST": GLOBAL_HOST, "SERVER_IMAGE": "echo"}
    filled |= database(lab, network)
    assert set(re.findall(r"(\w+)=", blanks)) == filled.keys()
    script = "".join(block for block in commands if "port-forward" not in block)
    folders = [Path(program).parent for program in (os.environ["MESH_CTL"], tool("helm"), tool("kubectl"))]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    env = filled | {"PATH": path, "HOME": str(home), "KUBECONFIG": str(home / "kubeconfig")}
    done = subprocess.run(["bash", "-euc", script], cwd=PROJECT, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr

    (backend,) = clusters["west"].pods_in("shop")
    eventually(lambda: [request["path"] for request in backend.apps[0].seen] == ["/"])
    (hub,) = clusters["global"].pods_in("kuma-system")
    anonymous = ["curl", "--silent", "--request", "DELETE", "http://localhost:5681/meshes/default"]
    assert re.search(r'"status": ?40[13]', hub.host.run(*anonymous).stdout)
