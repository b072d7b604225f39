/* Calls an export's serving_default through TensorFlow's C API.
 *
 *   reconstruct EXPORT_DIR INPUT OUTPUT ROWS M < y.f32 > images.f32
 *
 * INPUT and OUTPUT are tensor names such as StatefulPartitionedCall:0, which
 * `saved_model_cli show` lists. Both streams are raw float32, row after row.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorflow/c/c_api.h>

static void require(int holds, const char *problem) {
  if (!holds) {
    fprintf(stderr, "reconstruct: %s\n", problem);
    exit(1);
  }
}

static TF_Output find_tensor(TF_Graph *graph, char *name) {
  char *colon = strchr(name, ':');
  require(colon != NULL, "a tensor's name is operation:index");
  *colon = '\0';
  TF_Output tensor = {TF_GraphOperationByName(graph, name), atoi(colon + 1)};
  require(tensor.oper != NULL, "the export has no such tensor");
  return tensor;
}

int main(int argc, char **argv) {
  require(argc == 6, "usage: reconstruct EXPORT_DIR INPUT OUTPUT ROWS M");
  const char *tag = "serve";
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session =
      TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  require(TF_GetCode(status) == TF_OK, TF_Message(status));

  TF_Output input = find_tensor(graph, argv[2]), output = find_tensor(graph, argv[3]);
  int64_t shape[] = {atol(argv[4]), atol(argv[5])};
  size_t bytes = shape[0] * shape[1] * sizeof(float);
  TF_Tensor *y = TF_AllocateTensor(TF_FLOAT, shape, 2, bytes), *images = NULL;
  require(fread(TF_TensorData(y), 1, bytes, stdin) == bytes, "too few measurements");

  TF_SessionRun(session, NULL, &input, &y, 1, &output, &images, 1, NULL, 0, NULL, status);
  require(TF_GetCode(status) == TF_OK, TF_Message(status));
  bytes = TF_TensorByteSize(images);
  require(fwrite(TF_TensorData(images), 1, bytes, stdout) == bytes, "cannot write the images");

  TF_DeleteTensor(images);
  TF_DeleteTensor(y);
  TF_CloseSession(session, status);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
