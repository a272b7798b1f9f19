// Level-synchronous breadth-first search with frontier queues. A launch expands one level. Threads
// claim a vertex with atomicCAS, so it joins the next frontier once, however many edges lead to it.
#include <iostream>
#include <queue>
#include <utility>
#include <vector>

constexpr int kVertices = 2003;
constexpr int kSource = 1;
constexpr int kUnvisited = -1;
constexpr int kThreads = 64;

struct Graph {  // In CSR form.
  std::vector<int> edge_starts{0};
  std::vector<int> targets;
};

class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<int>& values) {
    cudaMalloc(&data_, values.size() * sizeof(int));
    cudaMemcpy(data_, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice);
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }
  int* data() const { return data_; }

 private:
  int* data_ = nullptr;
};

__global__ void expand(const int* edge_starts, const int* targets, int* levels, int next_level,
                       const int* frontier, int frontier_size, int* next_frontier, int* next_size) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= frontier_size) return;
  const int vertex = frontier[i];
  for (int edge = edge_starts[vertex]; edge < edge_starts[vertex + 1]; ++edge) {
    const int neighbour = targets[edge];
    if (atomicCAS(&levels[neighbour], kUnvisited, next_level) == kUnvisited)
      next_frontier[atomicAdd(next_size, 1)] = neighbour;
  }
}

std::vector<int> levels_on_device(const Graph& graph) {
  std::vector<int> levels(kVertices, kUnvisited), first_frontier(kVertices);
  levels[kSource] = 0;
  first_frontier[0] = kSource;
  DeviceArray edge_starts(graph.edge_starts), targets(graph.targets), device_levels(levels);
  DeviceArray queue_a(first_frontier), queue_b(first_frontier), next_size(std::vector<int>{0});

  int *frontier = queue_a.data(), *next_frontier = queue_b.data();
  for (int level = 1, size = 1; size > 0; ++level) {
    cudaMemset(next_size.data(), 0, sizeof(int));
    expand<<<(size + kThreads - 1) / kThreads, kThreads>>>(edge_starts.data(), targets.data(),
                                                           device_levels.data(), level, frontier,
                                                           size, next_frontier, next_size.data());
    if (cudaMemcpy(&size, next_size.data(), sizeof(int), cudaMemcpyDeviceToHost) != cudaSuccess)
      break;
    std::swap(frontier, next_frontier);
  }
  cudaMemcpy(levels.data(), device_levels.data(), kVertices * sizeof(int), cudaMemcpyDeviceToHost);
  return levels;
}

std::vector<int> levels_on_host(const Graph& graph) {
  std::vector<int> levels(kVertices, kUnvisited);
  std::queue<int> waiting;
  levels[kSource] = 0;
  for (waiting.push(kSource); !waiting.empty(); waiting.pop()) {
    const int vertex = waiting.front();
    for (int edge = graph.edge_starts[vertex]; edge < graph.edge_starts[vertex + 1]; ++edge) {
      const int neighbour = graph.targets[edge];
      if (levels[neighbour] != kUnvisited) continue;
      levels[neighbour] = levels[vertex] + 1;
      waiting.push(neighbour);
    }
  }
  return levels;
}

int main() {
  Graph graph;  // Directed, with one to five edges out of each vertex.
  for (int vertex = 0; vertex < kVertices; ++vertex) {
    for (int k = 0; k <= vertex % 5; ++k)
      graph.targets.push_back((vertex * vertex + 37 * k * vertex + 101 * k + 1) % kVertices);
    graph.edge_starts.push_back(static_cast<int>(graph.targets.size()));
  }

  const bool right =
      levels_on_device(graph) == levels_on_host(graph) && cudaGetLastError() == cudaSuccess;
  std::cout << "breadth-first search of " << kVertices
            << " vertices: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
}
