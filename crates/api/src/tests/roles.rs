use super::*;

const ROLES: &str = "
roles:
  - name: shop
    groups: [shop]
    rules:
      - {verbs: [read], types: ['*'], meshes: [shop]}
      - {verbs: [write], types: [Workload], meshes: [shop]}
  - name: keys
    groups: [keys]
    rules: [{verbs: [read, delete], types: [Secret, Dataplane], meshes: [shop]}]
  - name: auditors
    groups: [audit]
    rules: [{verbs: [read], types: ['*'], meshes: ['*']}]
";

async fn server(anonymous: Anonymous, roles: &str) -> Server {
    let server = Server::with_roles(anonymous, Some(roles)).await;
    let contents = ["shop", "bank"].map(|mesh| {
        format!(
            "
- {{type: Mesh, name: {mesh}}}
- {{type: Secret, mesh: {mesh}, name: a, data: YQ==}}
- {{type: Workload, mesh: {mesh}, name: a, spec: {{}}}}
- {{type: Dataplane, mesh: {mesh}, name: a, networking: {{address: 10.0.0.1, inbound: [{{port: 1}}]}}}}"
        )
    });
    for body in contents.into_iter().chain(["{type: ZoneEgress, name: a, networking: {port: 1}}".into()]) {
        let (status, said) = server.ask(LOCAL, "POST /_apply", &[], &body).await;
        assert_eq!(status, 200, "{said}");
    }
    server
}

async fn ask(server: &Server, group: &str, line: &str, body: &str) -> (u16, String) {
    server.ask(REMOTE, line, &[("authorization", &format!("Bearer {group}"))], body).await
}

fn workload(mesh: &str, name: &str) -> String {
    json!({"type": "Workload", "mesh": mesh, "name": name, "spec": {}}).to_string()
}

#[tokio::test]
async fn a_role_grants_its_verbs_on_its_types_in_its_meshes_and_nothing_else() {
    let server = server(Anonymous::None, ROLES).await;
    for (line, expected) in [
        ("GET /meshes/shop", [200, 403, 200, 403]),
        ("GET /meshes/bank", [403, 403, 200, 403]),
        ("GET /_kri/kri_m____bank_", [403, 403, 200, 403]),
        ("GET /meshes/shop/dataplanes/a/_overview", [200, 200, 200, 403]),
        ("GET /meshes/shop/dataplanes/a/_config", [200, 403, 200, 403]),
        ("GET /zoneegresses/a/_config", [403, 403, 200, 403]),
        ("GET /meshes/shop/secrets/a", [403, 200, 403, 403]),
        ("GET /meshes/bank/secrets", [403; 4]),
        ("GET /globalsecrets", [403; 4]),
        ("GET /global-insight", [403, 403, 200, 403]),
        ("PUT /meshes/shop/workloads/a", [200, 403, 403, 403]),
        ("PUT /meshes/bank/workloads/a", [403; 4]),
        ("DELETE /meshes/shop/workloads/a", [403; 4]),
        ("DELETE /meshes/shop/secrets/a", [403, 200, 403, 403]),
        ("POST /tokens/user", [403; 4]),
        ("POST /meshes/shop/_ca-rotation", [403; 4]),
    ] {
        for (group, expected) in ["shop", "keys", "audit", "nobody"].into_iter().zip(expected) {
            assert_eq!(ask(&server, group, line, &workload("shop", "a")).await.0, expected, "{group}: {line}");
        }
    }
    let both = format!("{}\n{}", workload("shop", "b"), workload("bank", "b"));
    let (status, said) = ask(&server, "shop", "POST /_apply", &both).await;
    assert!(status == 403 && said.contains("write Workload in mesh"), "{said}");
    assert_eq!(ask(&server, "shop", "GET /meshes/shop/workloads/b", "").await.0, 404);
}

#[tokio::test]
async fn no_route_tells_a_role_of_another_mesh() {
    let server = server(Anonymous::None, ROLES).await;
    for (path, methods) in openapi(&Registry::new(core_kinds()))["paths"].as_object().unwrap() {
        let fill = |segment| match segment {
            "{mesh}" => "bank",
            "{kri}" => "kri_dp_bank___a_",
            other if other.starts_with('{') => "a",
            other => other,
        };
        let filled = path.split('/').map(fill).collect::<Vec<_>>().join("/");
        for method in methods.as_object().unwrap().keys() {
            let (status, said) = ask(&server, "shop", &format!("{} {filled}", method.to_uppercase()), "").await;
            assert!(if filled.contains("bank") { status == 403 } else { !said.contains("bank") }, "{filled}: {said}");
        }
    }
    assert!(ask(&server, "shop", "GET /dataplanes", "").await.1.contains(r#""total":1"#));
}

#[tokio::test]
async fn a_role_binds_a_user_by_name_and_nobody_gets_less_than_an_anonymous_caller() {
    let roles = "roles: [{name: a, users: [ann], rules: [{verbs: [write], types: ['*'], meshes: [shop]}]}]";
    let server = server(Anonymous::Read, roles).await;
    assert_eq!(ask(&server, "x", "PUT /meshes/shop/workloads/b", &workload("shop", "b")).await.0, 201);
    assert_eq!(ask(&server, "x", "PUT /meshes/bank/workloads/b", &workload("bank", "b")).await.0, 403);
    assert_eq!(ask(&server, "x", "GET /meshes/bank/workloads/a", "").await.0, 200);
}

#[test]
fn a_faulty_file_of_roles_is_refused_with_the_reason() {
    let registry = Registry::new(core_kinds());
    Roles::parse(format!("\u{feff}{}", ROLES.replace('\n', "\r\n")).as_bytes(), &registry).unwrap();
    for (right, wrong, reason) in [
        ("[Workload]", "[Worklaod]", r#"role "shop": rules[1].types: "Worklaod" is not a type; did you mean Workload"#),
        ("Secret,", "GlobalSecret,", "for admins alone"),
        ("[write]", "[update]", "update"),
        ("groups: [keys]", "group: [keys]", "unknown field"),
        ("groups: [keys]", "groups: []", "needs users or groups"),
        ("meshes: [shop]", "meshes: [shop*]", "neither a mesh's name"),
        (ROLES, "", ""),
    ] {
        let refusal = Roles::parse(ROLES.replace(right, wrong).as_bytes(), &registry).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
