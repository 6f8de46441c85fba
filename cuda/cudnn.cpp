// Runs a `ConvGraph` on cuDNN, with one plan for each graph that has been seen.

#include <cudnn_frontend.h>

#include <map>

#include "agd/cuda/queue.hpp"
#include "conv_graph.hpp"

namespace agd::gpu {
namespace {

namespace fe = cudnn_frontend;
using Node = std::shared_ptr<fe::graph::Tensor_attributes>;

void check(cudnnStatus_t status, const char* action) {
  require(status == CUDNN_STATUS_SUCCESS, "cuDNN failed while ", action, ": ", cudnnGetErrorString(status));
}

void check(fe::error_t status, const char* action) {
  require(status.is_good(), "cuDNN failed while ", action, ": ", status.get_message());
}

cudnnHandle_t cudnn_handle(const Turn& turn) {
  static cudnnHandle_t handle = nullptr;
  if (handle == nullptr) check(cudnnCreate(&handle), "starting");
  check(cudnnSetStream(handle, turn.stream()), "choosing the stream");
  return handle;
}

/// The numbers by which a graph knows its operands.
enum Operand : std::int64_t { x_id = 1, w_id, y_id, add_id, bias_id };

std::shared_ptr<fe::graph::Graph> frontend_graph(const ConvGraph& conv) {
  using fe::DataType_t, fe::PointwiseMode_t;
  const DataType_t type = conv.in_bf16 ? DataType_t::BFLOAT16 : DataType_t::FLOAT;
  auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(type).set_intermediate_data_type(DataType_t::FLOAT).set_compute_data_type(DataType_t::FLOAT);
  const auto input = [&](Operand id, const Layout& layout) {
    return graph->tensor(fe::graph::Tensor_attributes().set_uid(id).set_dim(layout.dims).set_stride(layout.strides));
  };
  const auto sliding = [&](auto attributes) {
    attributes.set_padding(conv.padding).set_stride(conv.stride).set_dilation(conv.dilation);
    return attributes;
  };
  const auto pointwise = [](PointwiseMode_t mode) { return fe::graph::Pointwise_attributes().set_mode(mode); };

  Node result;
  Operand result_id = y_id;
  if (conv.pass == Pass::forward) {
    result = graph->conv_fprop(input(x_id, conv.x), input(w_id, conv.w), sliding(fe::graph::Conv_fprop_attributes()));
  } else if (conv.pass == Pass::data_gradient) {
    result = graph->conv_dgrad(input(y_id, conv.y), input(w_id, conv.w), sliding(fe::graph::Conv_dgrad_attributes()));
    result_id = x_id;
  } else {
    result = graph->conv_wgrad(input(y_id, conv.y), input(x_id, conv.x), sliding(fe::graph::Conv_wgrad_attributes()));
    result_id = w_id;
  }
  const auto shaped = [&](const Node& node) {
    node->set_dim(conv.result().dims).set_stride(conv.result().strides);
    return node;
  };
  shaped(result);
  // In this order they match the engines that are compiled ahead of time.
  if (conv.add)
    result = shaped(graph->pointwise(result, input(add_id, conv.result()), pointwise(PointwiseMode_t::ADD)));
  if (conv.bias) {
    result = shaped(graph->pointwise(result, input(bias_id, conv.bias_layout()), pointwise(PointwiseMode_t::ADD)));
  }
  if (conv.relu) result = shaped(graph->pointwise(result, pointwise(PointwiseMode_t::RELU_FWD)));
  result->set_output(true).set_data_type(type).set_uid(result_id);
  check(graph->validate(), "validating a convolution");
  return graph;
}

struct Plan {
  std::shared_ptr<fe::graph::Graph> graph;
  std::string refusal{};
  std::int64_t workspace = 0;
};

/// Takes the heuristics' first choice. Timing the engines might find a quicker one, but not the same in each run.
fe::error_t choose_engine(fe::graph::Graph& graph, const ConvGraph& conv, cudnnHandle_t handle) {
  using Note = fe::NumericalNote_t;
  if (auto status = graph.build_operation_graph(handle); status.is_bad()) return status;
  if (auto status = graph.create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}); status.is_bad()) {
    return status;
  }
  graph.deselect_numeric_notes({Note::NONDETERMINISTIC}).deselect_workspace_greater_than(Index{1} << 30);
  if (!conv.in_bf16 && !conv.tf32) graph.deselect_numeric_notes({Note::TENSOR_CORE, Note::DOWN_CONVERT_INPUTS});
  return graph.build_plans();
}

Plan make_plan(const ConvGraph& conv, cudnnHandle_t handle) {
  require(!may_be_wrong(conv, cudnnGetVersion()), "cuDNN ", cudnnGetVersion(),
          " can get 3D convolutions in bf16 or TF32 wrong; install 9.16 or later, or use fp32");
  Plan plan{frontend_graph(conv)};
  if (auto status = choose_engine(*plan.graph, conv, handle); status.is_bad()) {
    const std::string reasons = status.get_message();
    return {nullptr, "cuDNN has no engine: " + reasons.substr(0, reasons.find('\n'))};
  }
  check(plan.graph->get_workspace_size(plan.workspace), "sizing a workspace");
  return plan;
}

}  // namespace

Engine find_engine(const ConvGraph& conv, const std::string& gpu) {
  const auto properties = std::make_shared<fe::DeviceProperties>();
  check(properties->deserialize({gpu.begin(), gpu.end()}), "reading a GPU's description");
  const auto graph = frontend_graph(conv);
  graph->set_device_properties(properties);
  if (auto status = choose_engine(*graph, conv, nullptr); status.is_bad()) return {.refusal = status.get_message()};
  Engine engine;
  check(graph->get_plan_name(engine.name), "naming an engine");
  return engine;
}

std::string run_graph(const ConvGraph& graph, const ConvOperands& operands) {
  const Turn turn;
  static auto& plans = *new std::map<ConvGraph, Plan>;  // Never destroyed, as cuDNN may be unloaded first.
  cudnnHandle_t handle = cudnn_handle(turn);
  auto found = plans.find(graph);
  if (found == plans.end()) found = plans.emplace(graph, make_plan(graph, handle)).first;
  const Plan& plan = found->second;
  if (plan.graph == nullptr) return plan.refusal;

  std::unordered_map<std::int64_t, void*> addresses{{x_id, const_cast<void*>(operands.x)},
                                                    {w_id, const_cast<void*>(operands.w)},
                                                    {y_id, const_cast<void*>(operands.y)}};
  if (graph.add) addresses[add_id] = const_cast<void*>(operands.add);
  if (graph.bias) addresses[bias_id] = const_cast<void*>(operands.bias);
  const auto workspace = plan.workspace > 0 ? Cuda::allocate(plan.workspace) : nullptr;
  check(plan.graph->execute(handle, addresses, workspace.get()), "running a convolution");
  return {};
}

}  // namespace agd::gpu
