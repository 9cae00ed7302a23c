use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{Process, free_port};

/// Postgres refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

/// A throwaway Postgres on loopback, with one database, `postgres`. Dropping it stops it.
pub struct PostgresServer {
    home: TempDir,
    port: u16,
    server: Option<Child>,
}

impl PostgresServer {
    pub const USER: &str = "ursa";
    pub const PASSWORD: &str = "it's a secret: @/ %20";

    pub fn start() -> Result<Self> {
        Self::create()?.launch("host all all 127.0.0.1/32 md5", &[])
    }

    /// Takes only TLS, as `localhost`, from clients with `client.pem` and `client.key`. All is signed by `ca.pem`.
    pub fn start_with_tls() -> Result<Self> {
        let this = Self::create()?;
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        this.write("ca.pem", &ca.pem())?;
        for name in ["server", "client"] {
            let (key, mut params) = (KeyPair::generate()?, CertificateParams::new(["localhost".to_owned()])?);
            params.distinguished_name.push(DnType::CommonName, name);
            this.write(&format!("{name}.pem"), &params.signed_by(&key, &ca)?.pem())?;
            this.write(&format!("{name}.key"), &key.serialize_pem())?;
        }
        this.launch(
            "hostssl all all 127.0.0.1/32 md5 clientcert=verify-ca",
            &["--ssl=on", "--ssl_ca_file=../ca.pem", "--ssl_cert_file=../server.pem", "--ssl_key_file=../server.key"],
        )
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// All that the database holds, as SQL.
    pub fn dump_text(&self) -> Result<String> {
        self.client("pg_dump", "postgres", &[])
    }

    /// Stops it without a checkpoint, as a crash would.
    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take()
            && matches!(server.try_wait(), Ok(None))
        {
            // SIGQUIT takes the server's children down too, which SIGKILL would not.
            let _ = kill_process(Pid::from_child(&server), Signal::QUIT);
            let _ = server.wait();
        }
    }

    /// Starts it again after [`kill`](Self::kill), without TLS and on another port.
    pub fn restart(&mut self) -> Result<()> {
        self.port = free_port()?;
        self.run(&[])
    }

    /// Runs a script in one transaction, and returns what it selected.
    pub fn sql(&self, database: &str, script: &str) -> Result<String> {
        self.write("script.sql", script)?;
        self.client("psql", database, &["-XqAt1", "--set=ON_ERROR_STOP=1", "--file=script.sql"])
    }

    pub fn create_database(&self, name: &str) -> Result<()> {
        self.client("createdb", name, &[]).map(drop)
    }

    /// A script that puts the database back as it is now.
    pub fn back_up(&self, database: &str) -> Result<String> {
        self.client("pg_dump", database, &["--clean", "--if-exists", "--no-owner"])
    }

    /// A PgBouncer in transaction mode, and its port. It has fewer connections than its clients, so they share them.
    pub fn pooler(&self) -> Result<(Process, u16)> {
        let (server, port, user) = (self.port, free_port()?, Self::USER);
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={server}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_file = {}\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n",
            self.file("users").display()
        );
        self.write("pgbouncer.ini", &settings)?;
        self.write("users", &format!("\"{user}\" \"{}\"\n", Self::PASSWORD))?;
        let mut pooler = Process::at("PgBouncer", "/usr/sbin/pgbouncer".into())?;
        let settings = self.file("pgbouncer.ini").display().to_string();
        let as_nobody = unprivileged().map(|_| "--user=nobody");
        pooler
            .start(&Vec::from_iter(as_nobody.into_iter().chain([settings.as_str()])))
            .context("cannot run PgBouncer")?;
        Ok((pooler, port))
    }

    fn client(&self, program: &str, database: &str, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(program);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-U", Self::USER]).args(arguments).arg(database);
        let output = command.env("PGPASSWORD", Self::PASSWORD).output()?;
        ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn create() -> Result<Self> {
        let this = Self { home: TempDir::with_prefix("ursa-postgres")?, port: free_port()?, server: None };
        chown(this.home.path(), unprivileged(), unprivileged())?;
        this.write("password", Self::PASSWORD)?;
        let options = ["--pwfile=password", "--auth=md5", "--encoding=UTF8", "--no-locale", "--no-sync"];
        let output = this.command("initdb").args(["-D", "data", "-U", Self::USER]).args(options).output();
        let output = output.context("cannot run initdb; install PostgreSQL, or run `make test`")?;
        ensure!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(this)
    }

    fn launch(mut self, access: &str, options: &[&str]) -> Result<Self> {
        self.write("data/pg_hba.conf", access)?;
        self.run(options).map(|()| self)
    }

    fn run(&mut self, options: &[&str]) -> Result<()> {
        let (port, log) = (self.port.to_string(), fs::File::create(self.file("log"))?);
        let mut postgres = self.command("postgres");
        postgres.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", ""]).args(options);
        self.server = Some(postgres.stdout(Stdio::null()).stderr(log).spawn()?);
        for _ in 0..3000 {
            if fs::read_to_string(self.file("data/postmaster.pid")).is_ok_and(|state| state.contains("ready")) {
                return Ok(());
            }
            if self.server.as_mut().is_some_and(|server| !matches!(server.try_wait(), Ok(None))) {
                break;
            }
            sleep(Duration::from_millis(20));
        }
        bail!("Postgres did not start: {}", fs::read_to_string(self.file("log"))?)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.file(name);
        fs::write(&path, text)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(chown(&path, unprivileged(), unprivileged())?)
    }

    /// Debian keeps the server's programs off the `PATH`.
    fn command(&self, program: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = versions.map(|version| version.path().join("bin").join(program)).filter(|it| it.exists()).max();
        let mut command = Command::new(debian.unwrap_or_else(|| program.into()));
        command.current_dir(self.home.path()).stdin(Stdio::null());
        if let Some(id) = unprivileged() {
            command.uid(id).gid(id);
        }
        command
    }
}

fn unprivileged() -> Option<u32> {
    geteuid().is_root().then_some(NOBODY)
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.kill();
    }
}
