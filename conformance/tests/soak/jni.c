/* The native half of soak.Jni. */

#include <jni.h>

JNIEXPORT void JNICALL Java_soak_Jni_hold(JNIEnv *env, jobject self, jint spins) {
    jclass class = (*env)->GetObjectClass(env, self);
    jmethodID plant = (*env)->GetMethodID(env, class, "plant", "(I)Lsoak/Needle;");
    jmethodID release = (*env)->GetMethodID(env, class, "release", "(Lsoak/Needle;)V");
    jmethodID callback = (*env)->GetMethodID(env, class, "callback", "()V");

    jobject local = (*env)->CallObjectMethod(env, self, plant, 1);
    (*env)->PushLocalFrame(env, 100);
    /* More than one block of handles holds. */
    for (int i = 0; i < spins % 100; i++) {
        (*env)->NewLocalRef(env, self);
    }
    jobject global = (*env)->NewGlobalRef(env, (*env)->CallObjectMethod(env, self, plant, 2));
    jweak weak = (*env)->NewWeakGlobalRef(env, global);
    (*env)->PopLocalFrame(env, NULL);

    for (volatile int i = 0; i < spins; i++) {
    }
    (*env)->CallVoidMethod(env, self, callback);

    (*env)->CallVoidMethod(env, self, release, global);
    (*env)->DeleteWeakGlobalRef(env, weak);
    (*env)->DeleteGlobalRef(env, global);
    (*env)->CallVoidMethod(env, self, release, local);
}
