// An invocation's place: its team, its lane in that, the team's segments, and its workgroup's chunk.

const uint RESULTS_PER_SEGMENT = VECTOR_IS_KEPT ? VECTOR : 1;
// The elements that one step adds to a result.
const uint ELEMENTS_PER_STEP = VECTOR / RESULTS_PER_SEGMENT;
// The results that an invocation works on.
const uint RESULTS = SEGMENTS * RESULTS_PER_SEGMENT;

const bool READS_PARTIALS = SOURCE >= FROM_PARTIALS;

struct Place {
    // Within the workgroup.
    uint invocation;
    uint team;
    uint lane;
    uint lanes;
    // Among the workgroups that have different segments.
    uint workgroup;
    uint firstSegment;
    uint chunk;
    // The steps of the team's stretch: where they start, and how many there are. All other steps count from that start.
    uint start, steps;
    // The partials of the stretch among those of its segment, likewise.
    uint firstPartial, partials;
    // With STRETCH_LONG_SEQUENCE, the segments of the sequences before its own.
    uint earlierSegments;
} me;

// An invocation's number has these digits, fastest first: inner team, inner lane, and with INTERLEAVED outer team and
// outer lane. What is left counts teams.
void findTeamAndLane(uint number) {
    uint teamsSoFar = valueOfSmall(push.innerTeams);
    me.team = takeRemainder(number, push.innerTeams);
    me.lane = takeRemainder(number, push.innerLanes);
    me.lanes = valueOfSmall(push.innerLanes);
    if (INTERLEAVED) {
        me.team += takeRemainder(number, push.outerTeams) * teamsSoFar;
        me.lane += takeRemainder(number, push.outerLanes) * me.lanes;
        teamsSoFar *= valueOfSmall(push.outerTeams);
        me.lanes *= valueOfSmall(push.outerLanes);
    }
    me.team += number * teamsSoFar;
}

void findPlace() {
    // Subgroups need not follow local ids.
    me.invocation = SUBGROUP_SIZE != 0 ? gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID : gl_LocalInvocationIndex;
    bool lanesMerge = (SUBGROUP_SIZE | EXCHANGE_STATES) != 0;
    if (lanesMerge) {
        findTeamAndLane(me.invocation);
    } else {
        me.team = me.invocation;
        me.lane = 0;
        me.lanes = 1;
    }
    // A second pass starts where the first ended, which is what the cache still holds.
    uvec2 cell = READS_PARTIALS ? gl_NumWorkGroups.xy - 1 - gl_WorkGroupID.xy : gl_WorkGroupID.xy;
    if (SOURCE != FROM_TILE && push.chunksFirst != 0) cell = cell.yx;
    me.workgroup = cell.x;
    me.firstSegment = cell.x * SEGMENTS * push.teams + me.team;
    me.chunk = SOURCE == FROM_TILE ? 0 : cell.y;
    me.start = me.firstPartial = me.earlierSegments = 0;
    me.steps = push.steps;
    me.partials = push.partials;
}

// A workgroup's last invocations make no team where the lanes do not divide it.
bool isInTeam() { return me.team < push.teams; }

// Whether other dispatches do the team's work.
bool isExcused = false;

// `index` counts the team's own segments.
bool segmentExists(uint index) { return isInTeam() && !isExcused && me.firstSegment + index * push.teams < push.segments; }

// A team past the end works on the last segment and stores nothing, so that no load needs a branch.
uint segmentInGrid(uint index) { return min(me.firstSegment + index * push.teams, push.segments - 1); }

uint segmentAt(uint index) { return me.earlierSegments + segmentInGrid(index); }
