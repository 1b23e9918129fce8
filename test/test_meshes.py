"""Reading mesh files as people export them, and drawing them."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from gabor_ica_detector.demo.solids import block, solids
from gabor_ica_detector.formats import meshes
from gabor_ica_detector.formats.meshes import find_meshes, read_mesh
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.teaching.rendering import VIEW_DISTANCE, render_from, view_directions

TOP, SLANT = np.array([0.0, 0, 1]), np.array([0.6, 0, 0.8])
BRACKET = solids()["bracket"]


def exported(folder, name, mesh=BRACKET, **options):
    mesh.export(folder / name, **options)
    return folder / name


def card(folder, texture="print.png"):
    """An OBJ square, whose texture is red at the top (+y) and blue below."""
    Image.fromarray(np.repeat([[[255, 0, 0]] * 8, [[0, 0, 255]] * 8], 4, 0).astype("u1")).save(
        folder / "print.png"
    )
    (folder / "card.mtl").write_text(f"newmtl ink\nKd 1 1 1\nmap_Kd {texture}\n")
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    lines = [f"v {50 * x} {50 * y} 0\nvt {x} {y}" for x, y in corners]
    text = "\n".join(["mtllib card.mtl", *lines, "usemtl ink", "f 1/1 2/2 3/3 4/4", ""])
    (folder / "card.obj").write_text(text)
    return folder / "card.obj"


def test_a_rendering_has_the_depth_and_area_of_its_face(tmp_path):
    mesh = read_mesh(exported(tmp_path, "a.stl", block((40, 20, 10))), "mm")[0]
    view = render_from(mesh, TOP, 400)
    distance = VIEW_DISTANCE * mesh.radius - 0.005
    assert view.depth[view.mask] == pytest.approx(distance)
    assert view.mask.sum() * (distance / view.matrix[0, 0]) ** 2 == pytest.approx(8e-4, rel=0.02)
    assert np.allclose(view.normals()[view.mask], (0, 0, -1))


def test_directions_fill_their_cone():
    angles = np.degrees(np.arccos(view_directions(100, (0, 2, 0, 40))[:, 1]))
    assert angles.min() < 5 and 38 < angles.max() <= 40


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.STL", {"file_type": "stl_ascii"}),
        ("a.ply", {}),
        ("a.ply", {"encoding": "ascii"}),
        ("a.obj", {}),
        ("a.glb", {}),
        ("a.gltf", {}),
    ],
)
def test_every_format_gives_the_same_part(tmp_path, name, options):
    clean = read_mesh(exported(tmp_path, "clean.stl"), "mm")[0]
    metric = BRACKET.copy().apply_scale(0.001 if ".gl" in name else 1)
    mesh = read_mesh(exported(tmp_path, name, metric, **options), "mm")[0]
    assert mesh.colours is None and mesh.size == pytest.approx((0.06, 0.036, 0.034), abs=1e-6)
    assert mesh.centre == pytest.approx(clean.centre, abs=1e-6)
    assert np.allclose(render_from(mesh, SLANT, 64).depth, render_from(clean, SLANT, 64).depth)


def test_flipped_faces_far_from_the_origin_look_the_same(tmp_path):
    clean = read_mesh(exported(tmp_path, "clean.stl"), "mm")[0]
    faces = np.array(BRACKET.faces)
    faces[::2] = faces[::2, ::-1]
    rough = trimesh.Trimesh(BRACKET.vertices + np.array([3e6, 0, 0]), faces, process=False)
    mesh = read_mesh(exported(tmp_path, "rough.obj", rough), "mm")[0]
    assert mesh.centre - clean.centre == pytest.approx((3000, 0, 0))
    ours, theirs = (render_from(one, SLANT, 64).normals() for one in (mesh, clean))
    assert np.isclose(ours, theirs, atol=1e-3).mean() > 0.999


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.obj",
            b"\xef\xbb\xbfv 0 0 0\r\nv\t30 0 0\r\nv 0 20 10\r\n# Gr\xf6\xdfe\r\nf\t1 2 3\r\n",
        ),
        ("a.obj", b"v 0 0 0\rv 30 0 0\rv 0 20 10\rf 1 2 3\r"),
        (
            "a.stl",
            b"solid Gr\xf6\xdfe\nfacet normal 0 0 0\nouter loop\nvertex 0 0 0\nvertex 30 0 0\n"
            b"vertex 0 20 10\nendloop\nendfacet\nendsolid\n",
        ),
    ],
)
def test_text_as_windows_tools_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_mesh(tmp_path / name, "mm")[0].size == pytest.approx((0.03, 0.02, 0.01))


def test_bodies_keep_their_places_and_colours(tmp_path):
    scene = trimesh.Scene()
    for x, colour in ((0, (255, 0, 0, 255)), (0.05, (0, 0, 255, 255))):
        body = block((0.01, 0.01, 0.01))
        body.visual = trimesh.visual.TextureVisuals(
            material=trimesh.visual.material.PBRMaterial(baseColorFactor=colour)
        )
        scene.add_geometry(body, transform=trimesh.transformations.translation_matrix((x, 0, 0)))
    mesh = read_mesh(exported(tmp_path, "pair.glb", scene))[0]
    right = mesh.vertices[mesh.faces[:, 0], 0] > 0
    assert mesh.size[0] == pytest.approx(0.06)
    assert (mesh.colours[right] == (255, 0, 0)).all() and (
        mesh.colours[~right] == (0, 0, 255)
    ).all()


@pytest.mark.parametrize("texture", ["print.png", r".\print.png", r"C:\Users\a\print.png"])
def test_a_texture_is_the_right_way_up(tmp_path, texture):
    mesh, used = read_mesh(card(tmp_path, texture), "mm")
    albedo = render_from(mesh, TOP, 64).albedo()
    assert albedo[20, 32].tolist() == [0, 0, 255] and albedo[44, 32].tolist() == [255, 0, 0]
    assert {path.name for path in used} == {"card.mtl", "print.png"}
    assert read_mesh(tmp_path / "card.obj", "mm", colours=False)[0].colours is None


def test_a_large_mesh_is_simplified_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(meshes, "KEPT_TRIANGLES", 3000)
    mesh = read_mesh(exported(tmp_path, "a.stl", trimesh.creation.icosphere(5, 20)), "mm")[0]
    assert 1000 < len(mesh.faces) <= 3000
    assert np.linalg.norm(mesh.vertices, axis=1) == pytest.approx(0.02, rel=0.01)


def test_a_unit_is_never_guessed(tmp_path):
    path = exported(tmp_path, "a.stl")
    with pytest.raises(InputError, match=r"mesh_unit.*60 x 36 x 34 mm if mm.*1524 x 914.4 x"):
        read_mesh(path)
    with pytest.raises(InputError, match=r"read in m, is not 2 mm to 3 m long"):
        read_mesh(path, "m")
    assert read_mesh(path, "in")[0].size[0] == pytest.approx(1.524)


def test_step_has_its_own_unit():
    pytest.importorskip("cascadio")
    mesh = read_mesh(Path(__file__).parent / "meshes/wedge.step", "in")[0]
    assert mesh.size == pytest.approx((0.04, 0.02, 0.01)) and mesh.colours is None


@pytest.mark.parametrize(
    ("texture", "message"),
    [
        ("lost.png", "'lost.png', which is missing"),
        ("../print.png", "outside its folder"),
        ("broken.png", "broken.png is damaged"),
    ],
)
def test_a_bad_texture_is_named(tmp_path, texture, message):
    (folder := tmp_path / "models").mkdir()
    card(tmp_path)
    (folder / "broken.png").write_text("not a picture")
    with pytest.raises(InputError, match=message):
        read_mesh(card(folder, texture), "mm")


@pytest.mark.parametrize("name", ["a.stl", "a.ply", "a.glb", "a.gltf"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_off_file_is_refused(tmp_path, name, share):
    path = exported(tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        read_mesh(path, "mm")


@pytest.mark.parametrize("name", ["a.ply", "a.stl"])
def test_a_cut_off_text_file_is_refused(tmp_path, name):
    options = {"file_type": "stl_ascii"} if name == "a.stl" else {"encoding": "ascii"}
    path = exported(tmp_path, name, **options)
    path.write_text("".join(path.read_text().splitlines(True)[:-40]))
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        read_mesh(path, "mm")


def test_limits(tmp_path, monkeypatch):
    path = exported(tmp_path, "a.stl")
    monkeypatch.setattr(meshes, "MAX_TRIANGLES", 100)
    with pytest.raises(InputError, match="limit of 100 triangles"):
        read_mesh(path, "mm")
    monkeypatch.setattr(meshes, "MAX_MESH_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read_mesh(path, "mm")


def test_labels_come_from_files_and_folders(tmp_path):
    (tmp_path / "nut").mkdir()
    paths = {"bolt": exported(tmp_path, "bolt.stl"), "nut": exported(tmp_path, "nut/v2.obj")}
    assert find_meshes(tmp_path) == paths
    exported(tmp_path, "bolt.ply")
    with pytest.raises(InputError, match="both meshes of 'bolt'"):
        find_meshes(tmp_path)
