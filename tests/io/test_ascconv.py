import re

import pytest

from napari_cest.io.ascconv import parse_ascconv

# Like version VE, with lines that nibabel cannot parse, and DICOM's doubled quotes.
PROTOCOL = """### ASCCONV BEGIN object=MrProtDataImpl@MrProtocolData version=51150000 ###
tSequenceFileName\t = \t""%CustomerSeq%\\new_CEST""
tProtocolName.0\t\t = 0x67    # 'g'
sTXSPEC.asNucleusInfo.__attribute__.size\t = \t2
sTXSPEC.asNucleusInfo[0].lFrequency\t = \t123259473
sSliceArray.lSize\t = \t2
sKSpace.lImagesPerSlab\t = \t12
sKSpace.ucDimension\t = \t0x4
lRepetitions\t = \t33
sWipMemBlock.tFree\t = \t""apt.seq, 2 # µT""
sWipMemBlock.alFree.__attribute__.size\t = \t64
sWipMemBlock.alFree[2]\t = \t36
sWipMemBlock.adFree[1]\t = \t-1.5e-001
### ASCCONV END ###"""


@pytest.mark.parametrize(
    "text", [PROTOCOL, PROTOCOL.replace('""', '"'), PROTOCOL.replace("sWip", "sWiP")]
)
def test_fields_as_each_version_writes_them(text):
    found = parse_ascconv(text)
    assert (found.sequence, found.free_text) == ("new_cest", "apt.seq, 2 # µT")
    assert (found.mhz, found.volume_count, found.slice_count) == (123.259473, 34, 24)
    assert (found.integers[:4], found.doubles[:3]) == ((0, 0, 36, 0), (0, -0.15, 0))


def test_protocols_are_equal_if_they_saturate_alike():
    assert parse_ascconv(PROTOCOL) == parse_ascconv(PROTOCOL.replace("123259473", "123259480"))
    assert parse_ascconv(PROTOCOL) != parse_ascconv(PROTOCOL.replace("\t36", "\t18"))


@pytest.mark.parametrize("text", ["", "no protocol", PROTOCOL.replace("\t33", "\t3.3.3")])
def test_an_absent_or_illegible_protocol_is_none(text):
    assert parse_ascconv(text) is None


def test_real_protocols_give_every_number_in_their_free_fields(real_data):
    paths = list(real_data.glob("offset-lists/siemens/*.pro"))
    assert paths
    for path in paths:
        text = path.read_text("ascii")
        found = parse_ascconv(text)
        for name, numbers in {"alFree": found.integers, "adFree": found.doubles}.items():
            written = re.findall(rf"sWipMemBlock\.{name}\[(\d+)\]\s*=\s*(\S+)", text)
            stated = {index: number for index, number in enumerate(numbers) if number}
            assert stated == {int(i): float(number) for i, number in written if float(number)}
