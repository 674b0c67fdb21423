// Turns an individual's genes into the instructions that the interpreter runs.
#pragma once
#include "nodes.cuh"
#include "warp.cuh"

// Finds the features and numbers the tuned weights. Returns whether the program is within the limits.
__device__ inline bool make_plan(Warp& warp) {
  Individual& self = warp.self;
  auto& plan = warp.plan;
  int depth = 0, weights = 0;
  for (int i = 0; i < self.length; i++) {
    Instruction& node = self.code[i];
    const int children = arity(node.op), tuned = node.tuned;
    depth -= children;
    if (depth < 0) return false;
    node.first = children ? plan.start[depth + (children == 3)] : weights;
    node.second = children > 1 ? plan.start[depth + children - 1] : weights;
    node.own = weights;
    if (!children) plan.start[depth] = weights;
    for (int which = 0; which < 2; which++) {
      if (!(tuned >> which & 1)) continue;
      if (weights == MAX_TERMS) return false;
      self.place[weights] = 2 * i + which;
      self.best[weights++] = node.w[which];
    }
    plan.root[depth] = i;
    plan.depth[i] = depth++;
  }
  if (depth < 1 || depth > MAX_FEATURES || 1 + depth + weights > MAX_TERMS) return false;

  int waiting = 0;
  for (int feature = 0, i = 0, p = 0; feature < depth; feature++) {
    const int root = plan.root[feature];
    self.code[root].ends = 1 + feature;
    for (; i <= root; i++) waiting = max(waiting, plan.depth[i] - feature);
    for (; p < weights && self.place[p] / 2 <= root; p++) self.owner[p] = feature;
  }
  self.features = depth;
  self.weights = weights;
  self.waiting = waiting;
  return waiting <= MAX_WAITING;
}

// Sets up `warp.self`. A program past the limits is done at once, with an infinite loss.
__device__ inline void read_program(Warp& warp, const Gene* genes, int length, int outputs) {
  Individual& self = warp.self;
  length = min(length, MAX_GENES);
  for (int i = lane(); i <= MAX_GENES; i += LANES) {
    const Gene gene = i < length ? genes[i] : Gene{};
    self.code[i] = Instruction{gene.op, gene.tuned, gene.column, 0, 0, 0, 0, {gene.w[0], gene.w[1]}};
  }
  if (lane() <= MAX_FEATURES)
    for (int output = 0; output < MAX_OUTPUTS; output++) self.coef[output][lane()] = 0;
  __syncwarp();
  if (lane() == 0) {
    self.length = length;
    self.outputs = outputs;
    self.loss = infinity();
    self.damping = FIRST_DAMPING / DAMPING_DOWN;
    self.rounding = 0;
    self.done = !make_plan(warp);
  }
  __syncwarp();
}
