//! Leadership and the list of instances on Postgres. Only the database's clock is consulted.

use std::time::Duration;

use ursa_store::{Fence, Instance, Membership};

use crate::connection::{Arg, Connection};

/// An instance stays listed for two leases, since what it leaves open is closed once it is not. A lease that was
/// renewed in the future is void: the clock has been set back, and a dead leader would keep its place for as long.
const HEARTBEAT: &str = "
    WITH clock AS (SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now),
    listed AS (
        INSERT INTO ursa_instances SELECT $1, now + 2 * $2 FROM clock
        ON CONFLICT (id) DO UPDATE SET expires = excluded.expires
    ),
    swept AS (DELETE FROM ursa_instances WHERE id IN (
        SELECT id FROM ursa_instances, clock WHERE expires < now - 100 * $2 AND id <> $1
        FOR UPDATE OF ursa_instances SKIP LOCKED
    )),
    term AS (
        UPDATE ursa_head SET fence = fence + (leader <> $1)::int, leader = $1, renewed = now, lease_ends = now + $2
        FROM clock WHERE leader = $1 OR lease_ends < now OR renewed > now + 10000 RETURNING fence
    )
    SELECT id, (SELECT fence FROM term)
    FROM (SELECT id FROM ursa_instances, clock WHERE expires >= now UNION SELECT $1) AS live ORDER BY id";

const LEAVE: &str = "
    WITH unlisted AS (DELETE FROM ursa_instances WHERE id = $1)
    UPDATE ursa_head SET lease_ends = 0 WHERE leader = $1";

pub(crate) async fn heartbeat(db: &mut Connection, instance: &Instance, lease: Duration) -> sqlx::Result<Membership> {
    let millis = u32::try_from(lease.as_millis()).unwrap_or(u32::MAX);
    let rows: Vec<(String, Option<i64>)> =
        db.query(HEARTBEAT, &[Arg::Text(&instance.id), Arg::Int(millis.into())]).await?;
    let fence = rows.first().and_then(|(_, fence)| *fence).map(|fence| Fence(fence.cast_unsigned()));
    Ok(Membership { fence, instances: rows.into_iter().map(|(id, _)| Instance { id: id.into() }).collect() })
}

pub(crate) async fn leave(db: &mut Connection, instance: &Instance) -> sqlx::Result<()> {
    db.query::<()>(LEAVE, &[Arg::Text(&instance.id)]).await.map(drop)
}
