/* The native methods of workload.Locking. */

#include <jni.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_workload_Locking_enter(JNIEnv *env, jclass class, jobject object) {
    (*env)->MonitorEnter(env, object);
}

JNIEXPORT void JNICALL Java_workload_Locking_holdClass(JNIEnv *env, jclass class, jboolean stays) {
    while (stays) {
        pause();
    }
}

JNIEXPORT void JNICALL Java_workload_Locking_holdThis(JNIEnv *env, jobject self, jobject other,
                                                      jboolean stays) {
    while (stays) {
        pause();
    }
}
