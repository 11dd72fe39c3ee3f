"""The packages that mrhost builds by its own recipes give what they give outside."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from languages import html_pages
from languages.package_index import Index
from server import Server
from support import ROOT

LXML = """
import io, sys
from lxml import etree, html, objectify
sys.stdin.read()
tree = etree.XML("<a n='3000000000'><b>é€煎</b><b>2</b></a>")
print(tree.xpath("@n * 2"), objectify.fromstring(etree.tostring(tree)).b[1] + 2**40)
for encoding in "ascii", "iso-8859-2", "windows-1251", "shift_jis", "utf-16":
    data = etree.tostring(tree, encoding=encoding)
    print(data, etree.XML(data).findtext("b") == tree.findtext("b"))
sheet = '''<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"
    xmlns:str="http://exslt.org/strings"><output method="text"/><template match="/">
    <value-of select="concat(format-number(a/@n, '#,###'), str:padding(3, '-'))"/>
    </template></stylesheet>'''
print(etree.XSLT(etree.XML(sheet))(tree))
schema = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a" type="long"/></schema>'
for number in 2**40, 2**63:
    print(etree.XMLSchema(etree.XML(schema)).validate(etree.XML(f"<a>{number}</a>")))
print([element.tag for _, element in etree.iterparse(io.BytesIO(etree.tostring(tree)))])
print(html.tostring(html.fromstring("<p>a<p>b &notit; <br></b>")))
with open("/tmp/mrhost-lxml.xml" if sys.platform == "wasi" else "a.xml", "wb") as file:
    file.write(b"<a>1</a>")
print(etree.parse(file.name).getroot().text)
try:
    etree.XML("<a>")
except etree.XMLSyntaxError as error:
    print(error.lineno)
"""
PILLOW = """
import hashlib, io, random, sys
from PIL import Image, ImageDraw, ImageFilter, ImageOps
sys.stdin.read()
image = Image.frombytes("RGB", (40, 30), random.Random(1).randbytes(3600)).resize((200, 150))
ImageDraw.Draw(image).ellipse((20, 20, 90, 70), "red")
image = ImageOps.autocontrast(image.filter(ImageFilter.GaussianBlur(2)))
for kind in "PNG", "JPEG", "GIF", "BMP":
    image.save(file := io.BytesIO(), kind)
    read = Image.open(file)
    print(read.format, read.size, hashlib.sha256(read.convert("RGB").tobytes()).hexdigest())
    try:
        Image.open(io.BytesIO(file.getvalue()[:-900])).load()
    except OSError:
        print("it is cut short")
"""


def inside_and_outside(mrhost, script):
    """Gives the lines that a script prints in the sandbox, and natively."""
    native = [sys.executable, script]
    outside = subprocess.run(native, input=b"", capture_output=True, check=True, cwd=mrhost.folder)
    flags = ["--mapper", script, "--input", "-", "--reducers", 0, "--task-timeout", "2m"]
    inside = mrhost.run(*flags, stdin=b"\n", timeout=1800).stdout
    return inside.replace(b"\t\n", b"\n").splitlines(), outside.stdout.splitlines()


def is_same(found, expected):
    """Floats may differ in their last digits, as they do between processors."""
    if isinstance(expected, list) and isinstance(found, list):
        return len(found) == len(expected) and all(map(is_same, found, expected))
    if isinstance(expected, float) and isinstance(found, float):
        return found == pytest.approx(expected, rel=1e-10, nan_ok=True)
    return type(found) is type(expected) and found == expected


def test_seeded_expressions_have_their_native_values(mrhost):
    inside, outside = inside_and_outside(mrhost, Path(__file__).with_name("expressions.py"))
    assert len(outside) > 350
    wrong = []
    for line, native_line in zip(inside, outside, strict=True):
        (expression, may_raise, found), (_, _, expected) = json.loads(line), json.loads(native_line)
        # An expression that is wrong outside too would compare nothing.
        assert "value" in expected or "2**32" in expression or "inv" in expression, expression
        is_native = is_same([*found, *found.values()], [*expected, *expected.values()])
        if not is_native and not (may_raise and "error" in found):
            wrong.append(f"{expression}\n  {found}\n  {expected}")
    assert not wrong, "\n".join(wrong)


def test_lxml_transforms_validates_and_encodes_as_outside(mrhost):
    inside, outside = inside_and_outside(mrhost, mrhost.write("job.py", LXML))
    assert inside == outside


def test_pillow_reads_and_writes_the_pixels_that_it_does_outside(mrhost):
    inside, outside = inside_and_outside(mrhost, mrhost.write("job.py", PILLOW))
    assert inside == outside


def test_the_html_example_equals_a_native_script(mrhost):
    for name, content in html_pages.pages().items():
        mrhost.write(f"in/{name}", content)
    job = [*html_pages.JOB, "--input", "in"]
    html_pages.assert_native(mrhost.run(*job, timeout=1800).stdout)
    html_pages.assert_native(mrhost.run(*job, "--jail").stdout)
    server = Server(mrhost)
    # The compiled code is shared, to save time.
    (server.state / "compiled").mkdir(parents=True)
    (server.state / "compiled/ana").symlink_to(mrhost.cache_dir)
    with server:
        html_pages.assert_native(server.cli("submit", *job).stdout)


def test_a_version_without_a_recipe_is_refused_with_those_that_work(mrhost):
    index = Index(mrhost)
    index.wheel("1.0", more="Requires-Dist: numpy<2\n")
    error = index.refusal("pandas==2.2.3")
    assert "pandas==2.2.3 cannot run in the sandbox" in error and "`pandas==3.1.2`" in error
    error = index.refusal(index.name)
    assert f"numpy<2, which {index.name} 1.0 asks for," in error and "`numpy==2.6.0`" in error


def test_a_later_release_is_passed_over_and_the_indexs_own_code_is_not_taken(mrhost):
    index = Index(mrhost)
    index.wheel("1.0", more="Requires-Dist: lxml\n")
    other = index.named("")
    other.name = "lxml"
    for version in "6.2.1", "99.0":
        other.wheel(version, files={"lxml/__init__.py": "raise SystemExit('from the index')"})
    script = "from lxml import etree\nprint(etree.__version__)"
    assert index.run(index.name, script).stdout == b"6.2.1\t\n"


def test_a_source_with_another_hash_is_refused(mrhost):
    index = Index(mrhost, "lxml")
    index.source("6.2.1", {"setup.py": ""})
    # With an edit, the recipe's built package is in no cache.
    recipe = (ROOT / "guest-sdk/python/recipes/lxml/recipe.toml").read_text()
    mrhost.write("sdk/recipes/lxml/recipe.toml", f"{recipe}\n")
    error = index.refusal("lxml", MRHOST_PYTHON_SDK=str(mrhost.folder / "sdk"))
    assert "does not have the SHA-256" in error


def test_a_module_beside_the_job_or_in_a_branch_implies_no_package(mrhost):
    mrhost.write("numpy.py", "NAME = 'own'")
    script = "import sys, numpy\nif not sys.stdin.read():\n    import pandas\nprint(numpy.NAME)"
    mrhost.write("job.py", script)
    assert mrhost.run("--mapper", "job.py", "--input", "-", stdin=b"\n").stdout == b"own\t\n"
    assert "packages" not in json.loads(mrhost("inspect", "--json", "job.py").stdout)
