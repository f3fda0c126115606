"""Feed damaged files to the readers or to the model loader. Each must give a result or a message.

python benchmarks/fuzz.py readers|models [SECONDS] [SEED]
"""

import faulthandler
import io
import random
import re
import sys
import time
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse

import measure
from isodask import InputError, load_model
from isodask.estimators.classes import ESTIMATORS
from isodask.readers import read_table
from isodask.settings.groups import Reading

LONGEST_SECONDS = 60
SPECTRUM = ",".join(f"{400 + 7 * at}" for at in range(9))
FILES = {
    "a.csv": b'Title\n\nid,x,"y z",kind\n1,1.5,2,"a, b"\n2,3,,b\n# note\n3,7,1e3,a\nTotal,1,2,\n',
    "b.csv": b"sep=;\r\nx;y;ok\r\n1,5;2.000,25;True\r\n3;4;False\r\n5;NA;True\r\n",
    "c.txt": b'x y\nr1 1.5 2\nr"2 3 4\nr3 5 7\n',
    "d.csv": b",a,b,c\na,0,,\nb,1.5,0,\nc,2,3,0\n",
    "e.tsv": b"#OTU ID\ta1\ta2\tLength\ttaxonomy\no1\t1\t5\t70\tk; p\no2\t3\t0\t9\tk; q\n",
    "f.csv": b',part,v\n,unit,\n0,a,"[1, 2.5, 3]"\n1,b,"[4, 0, 7]"\n',
    "a.jsonl": b'{"a": {"b": 1}, "v": [1, 2, 5]}\n{"a": null, "v": [3, 4, 0]}\n',
    "geo.txt": b"!Sample_x\tp\tq\n!series_matrix_table_begin\nID_REF\ta\tb\ng\t1\t2\nh\t4\t3\n",
    "a.xvg": b'# a\n@ xaxis label "Time"\n@ s0 legend "r"\n0 1.5\n1 2.5\n',
    "a.vec": b'3 2\nthe 1 2\n" 3 4\n#x 5 6.5\n',
    "a.dist": b"4\na\nb\t1\nc\t2\t3\nd\t4\t5\t6\n",
    "b.dist": b" 3\nx y 0 1\n  2\nb 1 0 3\nc 2 3 0\n",
    "a.svm": b"+1 1:0.5 3:2 # a\n-1 qid:3 2:1\n1 1:7 2:1e-3\n",
    "a.idx": b"\0\0\x08\x03" + np.array([3, 2, 2], ">u4").tobytes() + bytes(range(12)),
    "a.mtx": b"%%MatrixMarket matrix coordinate real general\n3 2 3\n1 1 1.5\n2 2 3\n3 1 7\n",
    "a.arff": b"@relation r\n@attribute x real\n@attribute c {a,'b c'}\n@data\n1,a\n2,'b c',{2}\n",
}
FACTS = b"id,kind,age\n#q2:types,,\na,u,1\nb,v,2.5\nc,u,\na1,v,4\na2,u,5\n"
PIECES = (
    *(bytes([byte]) for byte in b"\0\n\r\t ,;|\"'#%{}:.-+e01\xff\xc3"),
    *b"nan inf 1e999 99999999999 -1 null true [] {} NA 1_0 \xef\xbb\xbf \xd9\xa1".split(),
)
OPTIONS = {"transpose": True, "header": "yes", "label": "last", "decimal": ",", "color": "1"}
OPTIONS |= {"samples": "a*", "pixels": True}


def damage(data, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at = chance.randrange(len(data) + 1)
        stop = at + chance.choice([0, 1, 1, 3, 20, len(data)])
        if chance.random() < 0.3 and (words := list(re.finditer(rb"[\w.]+", data[:20_000]))):
            at, stop = chance.choice(words).span()
        middle = chance.choice([b"", data[at:stop] * 2, chance.randbytes(1), *PIECES])
        data = data[:at] + middle + data[stop:]
    return data


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def readers(chance):
    spectra = [f"nm,{SPECTRUM}", *(f"a,1,3,2,5,4,1,2,3,{row}" for row in range(4))]
    files = FILES | {"a.npy": saved(np.eye(3)), "e.csv": "\n".join(spectra).encode()}
    while True:
        path = Path(chance.choice(list(files)))
        path.write_bytes(data := damage(files[path.name], chance))
        options = {name: value for name, value in OPTIONS.items() if chance.random() < 0.1}
        if chance.random() < 0.1 and "label" not in options:
            Path("y.txt").write_bytes(labels := damage(b"kind\na\nb\na\n", chance))
            options, data = options | {"labels": Path("y.txt")}, (data, labels)
        elif chance.random() < 0.2:
            Path("m.csv").write_bytes(facts := damage(FACTS, chance))
            options, data = options | {"metadata": Path("m.csv")}, (data, facts)

        def attempt(path=path, options=options):
            read_table(path, Reading(**options), reserve=lambda _: None).features[:]

        yield (path, data, options), attempt


def models(chance):
    rows, archives = np.random.default_rng(0).poisson(1, (60, 12)) * 1.0, []
    for kind in ESTIMATORS.values():
        prepared = kind(normalize="counts", scale="standard", n_pca=4, missing="median")
        for model, given in (kind(), sparse.csr_array(rows)), (prepared, rows):
            model.fit(given, np.arange(60) % 3).save("a.model")
            with zipfile.ZipFile("a.model") as archive:
                archives.append({name: archive.read(name) for name in archive.namelist()})

    def attempt():
        load_model("b.model").transform(rows[:5] + 0.5)

    while True:
        members = chance.choice(archives)
        name = chance.choice([*members, *["model.json"] * (len(members) // 2), "the zip"])
        changed = {name: damage(members[name], chance)} if name in members else {}
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for member, content in (members | changed).items():
                archive.writestr(member, content)
        data = file.getvalue()
        Path("b.model").write_bytes(data if changed else damage(data, chance))
        yield (archives.index(members), name), attempt


def fuzz(target, seconds=600, seed=0):
    """Print the first failure at each place in the code, and return whether there was one."""
    outcomes, end = Counter(), time.monotonic() + float(seconds)
    for case, attempt in {"readers": readers, "models": models}[target](random.Random(seed)):
        faulthandler.dump_traceback_later(LONGEST_SECONDS, exit=True)
        try:
            attempt()
            outcome = "accepted"
        except InputError as error:
            outcome = "refused" if error.__cause__ is None else "refused as damaged"
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (outcome := f"{frame.filename}:{frame.lineno}") not in outcomes:
                print(case, traceback.format_exc(-4), flush=True)
        outcomes[outcome] += 1
        if time.monotonic() > end:
            break
    print(dict(outcomes))
    return bool(outcomes.keys() - {"accepted", "refused", "refused as damaged"})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    faulthandler.enable()
    with measure.scratch_folder():
        sys.exit(fuzz(*sys.argv[1:]))
