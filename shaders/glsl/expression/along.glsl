// Work that goes along one axis of an input. Each position of the other axes is a segment. The shader that includes this has
// the constant LENGTHS, which is the number of the operand that has them, or 0.

const uint INPUT = 1, SECOND = 2;

uint workgroups, segments;

// That of the axis, and each operand's stride along it.
uint extent, strideAlong[3];

// The elements of the located segment that count.
uint length;

// After the family's own.
void takeParametersAlong() {
    workgroups = takeParameter();
    segments = takeParameter();
    extent = takeParameter();
    EACH(operand, 3) strideAlong[operand] = takeParameter();
    takeCommonParameters();
}

// The length at `position`, held from 0 to `most`.
uint lengthHere(uint most) {
    if (LENGTHS == 0) return most;
    return heldLength(TYPE_OF(LENGTHS), readElement(LENGTHS, offsetOf(LENGTHS)), most);
}

void locateSegment(uint segment) {
    locate(segment);
    length = lengthHere(extent);
}

uint offsetAlong(uint operand, uint index) { return offsetOf(operand) + index * strideAlong[operand]; }

// An element past the length is read as the last, so that no load needs a branch.
uvec2 elementAt(uint index) { return readElement(INPUT, offsetAlong(INPUT, min(index, max(length, 1) - 1))); }

// The second output holds integers.
void writeSecond(uint index, uvec2 integer) { operand2Write(bytesOf(TYPE_OF(SECOND)), offsetAlong(SECOND, index), uvec4(integer, 0, 0)); }
