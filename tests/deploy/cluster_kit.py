"""A real Kubernetes API server and PostgreSQL on loopback. No pod runs: `local_pod` stands in for one."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.servers import free_ports, listening, server
from tests.transform_kit import ROOT, program

CHART = ROOT / "deploy" / "helm" / "dpk-assets"


def run(*command, check=True, **keywords):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **keywords)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def render(values, command="template"):
    """`helm template` or `helm lint`, which reach no cluster."""
    arguments = ["dpk"] if command == "template" else ["--strict"]
    return run(
        *(program("helm"), command, *arguments, CHART, "--values", "-", "--kubeconfig", os.devnull),
        input=yaml.safe_dump(values),
        check=False,
    )


@dataclass(frozen=True)
class Cluster:
    """Every command names its kubeconfig, so that none can reach another cluster."""

    folder: Path
    port: int
    token: str
    namespace: str = "default"

    def kubeconfig(self, path, token):
        authority = str(self.folder / "certificates" / "apiserver.crt")
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": authority}
        context = {"cluster": "test", "user": "test", "namespace": self.namespace}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        }
        path.touch(0o600)
        path.write_text(yaml.safe_dump(config))
        return path

    def account_kubeconfig(self, path, account):
        return self.kubeconfig(path, self.kubectl("create", "token", account).stdout.strip())

    @property
    def admin(self):
        path = self.folder / f"{self.namespace}.kubeconfig"
        return path if path.exists() else self.kubeconfig(path, self.token)

    def kubectl(self, *arguments, **keywords):
        flags = ["--kubeconfig", self.admin, "--cache-dir", self.folder / "cache"]
        return run(program("kubectl"), *flags, *arguments, **keywords)

    def helm(self, *arguments, **keywords):
        environment = os.environ | {"KUBECACHEDIR": str(self.folder / "cache")}
        return run(program("helm"), "--kubeconfig", self.admin, *arguments, env=environment, **keywords)

    def install(self, values, *flags):
        self.helm("upgrade", "--install", "dpk", CHART, "--values", "-", *flags, input=yaml.safe_dump(values))

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output", "json").stdout)

    def create(self, objects, *flags, **keywords):
        text = yaml.safe_dump_all(objects)
        return self.kubectl("create", "--validate=strict", "--filename", "-", *flags, input=text, **keywords)

    def create_secret(self, name, values):
        self.create(
            [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}]
        )

    def admit_pods(self, owners):
        """Has the server check the pods that controllers would make from these objects."""
        pods = [
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"generateName": "pod-", "labels": template["metadata"].get("labels")},
                "spec": template["spec"],
            }
            for owner in owners
            for template in pod_templates(owner)
        ]
        self.create(pods, "--dry-run=server")
        return pods


def assert_ray_asks_for_a_token(spec):
    """KubeRay then makes a Secret, named after the cluster, for the head, the autoscaler and the workers."""
    assert spec["authOptions"] == {"mode": "token"}
    # Without a version, the operator refuses the cluster.
    assert f"ray=={spec['rayVersion']}" in (ROOT / "constraints.txt").read_text().splitlines()


def pod_templates(owner):
    spec = owner.get("spec", {})
    if owner["kind"] == "RayCluster":
        return [group["template"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
    if "template" not in spec:
        return []
    claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", [])]
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    pod = spec["template"]["spec"]
    return [spec["template"] | {"spec": pod | {"volumes": pod.get("volumes", []) + volumes}}]


@contextmanager
def running_cluster(folder):
    client_port, peer_port, port = free_ports(3)
    store, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    etcd = [
        program("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    cluster, key = Cluster(folder, port, secrets.token_hex()), folder / "accounts.key"
    (folder / "tokens.csv").write_text(f"{cluster.token},admin,admin,system:masters\n")
    run(program("openssl"), "genrsa", "-out", key, "2048")
    api_server = [
        program("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder / 'certificates'}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        f"--service-account-issuer=https://127.0.0.1:{port}",
    ]

    def ready():
        return listening(port) and cluster.kubectl("get", "--raw", "/readyz", check=False).returncode == 0

    with (
        server(etcd, folder / "etcd.log", lambda: listening(client_port)),
        server(api_server, folder / "apiserver.log", ready),
    ):
        yield cluster


@contextmanager
def running_postgres(username, password):
    """Yields its port. Its one database is `postgres`."""
    (port,) = free_ports(1)
    initdb = Path(program("initdb")).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        keywords = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            keywords["user"] = "nobody"
        account = [f"--username={username}", "--pwfile=password", "--auth=scram-sha-256"]
        run(initdb, "data", *account, "--no-sync", "--encoding=UTF8", "--locale=C", **keywords)
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        log = folder / "log"
        with server(command, log, lambda: "ready to accept" in log.read_text(), **keywords):
            yield port


@dataclass(frozen=True)
class LocalPod:
    container: dict
    command: list
    environment: dict
    root: Path


def local_pod(cluster, owner, root, edits):
    """The command and environment of a pod, with its ConfigMaps mounted below `root`.

    `edits` are replacements for what cannot work outside a cluster, made in arguments and files.
    """
    pod = owner["spec"]["template"]["spec"]
    (container,) = pod["containers"]

    def localize(text):
        for old, new in {"/etc/dagster": f"{root}/etc/dagster", "/etc/dpk": f"{root}/etc/dpk"}.items():
            text = text.replace(new, old).replace(old, new)
        for old, new in edits.items():
            text = text.replace(old, new)
        return text

    def secret(name):
        return {key: base64.b64decode(v).decode() for key, v in cluster.get("secret", name)["data"].items()}

    variables = {}
    for source in container.get("envFrom", []):
        if "secretRef" in source:
            variables |= secret(source["secretRef"]["name"])
        else:
            variables |= cluster.get("configmap", source["configMapRef"]["name"])["data"]
    for variable in container.get("env", []):
        reference = variable.get("valueFrom", {}).get("secretKeyRef")
        variables[variable["name"]] = (
            secret(reference["name"])[reference["key"]] if reference else variable["value"]
        )
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        if source := volumes[mount["name"]].get("configMap"):
            files, place = (
                cluster.get("configmap", source["name"])["data"],
                Path(localize(mount["mountPath"])),
            )
            only = mount.get("subPath")
            for path, text in [(place, files[only])] if only else [(place / n, t) for n, t in files.items()]:
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(localize(text))
    environment = outside_kubernetes() | {name: localize(value) for name, value in variables.items()}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [localize(word) for word in container.get("command", []) + container["args"]]
    return LocalPod(container, command, environment, root)


def outside_kubernetes():
    ambient = ("KUBE", "DPK_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ambient)}
